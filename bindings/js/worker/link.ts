// The page's connection to the worker. There is one worker for all sessions, so that they share a pool of
// threads and each other's kept tensors. It lives for as long as the page holds anything in it.

import { messageOf } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { host } from "../base/host.js";
import type { HostWorker } from "../base/host-worker.js";
import { Queue, unlessAborted } from "../base/schedule.js";
import { runningOptions, stopHooks } from "../engine/init.js";
import { failDisposed } from "../engine/owned.js";
import { packagedWasm, WASM_NAMES } from "../wasm.js";
import { startWebSessionWorker } from "../web-session-worker.js";
import { buffersOf, errorOf, type Key, type Reply } from "./messages.js";
import type { Methods } from "./methods.js";

type Arguments<Name extends keyof Methods> = Parameters<Methods[Name]>;
type Result<Name extends keyof Methods> = Promise<Awaited<ReturnType<Methods[Name]>>>;

let current: Link | undefined;
let lastNumber = 0;

/** A key or an id that has not been used. */
export function nextNumber(): number {
  return ++lastNumber;
}

/** One worker, from its start to its end. */
export class Link {
  readonly #worker: HostWorker;
  /** Keeps messages in the order of the calls, though some have to wait for their arguments. */
  readonly #outbox = new Queue();
  readonly #waiting = new Map<number, (reply: Reply | undefined) => void>();
  readonly #held = new Set<Key>();
  /** The calls that someone waits for. */
  #calls = 0;
  #hasAnswered = false;
  #ending: HeddleError | undefined;
  readonly #stop = () => this.#end(new HeddleError("disposed", "Heddle was shut down"));

  /** The worker that is running, or else a new one. It ends again unless the caller calls `hold`. */
  static open(): Link {
    current ??= new Link();
    return current;
  }

  private constructor() {
    const onReply = (reply: unknown) => {
      this.#hasAnswered = true;
      this.#waiting.get((reply as Reply).id)?.(reply as Reply);
    };
    // A browser may refuse before there is a worker to end.
    const onFailure = (reason: string) => queueMicrotask(() => this.#end(this.#explain(reason)));
    try {
      this.#worker = (host.startSessionWorker ?? startWebSessionWorker)(onFailure, onReply);
    } catch (error) {
      throw this.#explain(messageOf(error));
    }
    stopHooks.add(this.#stop);
    this.#outbox.add(() => this.#start()).catch(() => {});
  }

  /** Why the worker has ended, if it has. */
  get ending(): HeddleError | undefined {
    return this.#ending;
  }

  /** Keeps the worker alive for an object, until {@link release}. */
  hold(key: Key): void {
    this.#held.add(key);
  }

  release(key: Key): void {
    this.#held.delete(key);
    this.tell("release", [key]);
    this.#review();
  }

  /** Calls a method. An abort ends the wait, not the method. Typed arrays are moved, not copied. */
  async call<Name extends keyof Methods>(
    method: Name,
    args: Arguments<Name> | Promise<Arguments<Name>>,
    signal?: AbortSignal,
  ): Result<Name> {
    this.#calls++;
    this.#review();
    try {
      return (await unlessAborted(this.#enqueue(method, args), signal)) as Awaited<Result<Name>>;
    } finally {
      this.#calls--;
      this.#review();
    }
  }

  /** Calls a method that cannot fail, and whose outcome no one waits for. */
  tell<Name extends "release" | "reset" | "resetDecoder">(
    method: Name,
    args: Arguments<Name> | Promise<Arguments<Name>>,
  ): void {
    this.#enqueue(method, args).catch(() => {});
  }

  async #start(): Promise<void> {
    try {
      const { wasm, ...options } = await runningOptions();
      // A bundler may have moved the binaries, and only the page's code is sure to know where to.
      const packaged = WASM_NAMES.map((name) => [name, String(packagedWasm(name))]);
      await this.#post("start", [options, wasm ?? Object.fromEntries(packaged)]);
    } catch (error) {
      void this.#end(error instanceof HeddleError ? error : this.#explain(messageOf(error)));
    }
  }

  async #enqueue(method: string, args: unknown[] | Promise<unknown[]>): Promise<unknown> {
    // The reply is wrapped, or the next message would wait for it.
    const [reply] = await this.#outbox.add(async () => [this.#post(method, await args)]);
    return reply;
  }

  async #post(method: string, args: unknown[]): Promise<unknown> {
    if (this.#ending) throw this.#ending;
    const id = nextNumber();
    this.#worker.postMessage({ id, method, args }, buffersOf(args));
    const reply = await new Promise<Reply | undefined>((resolve) => this.#waiting.set(id, resolve));
    this.#waiting.delete(id);
    if (!reply) throw this.#ending;
    if ("failure" in reply) throw errorOf(reply.failure);
    return reply.result;
  }

  /** Lets the worker keep Node alive only during a call, and ends it once the page holds nothing in it. */
  #review(): void {
    if (this.#ending) return;
    if (this.#calls > 0) this.#worker.ref?.();
    else if (this.#held.size > 0) this.#worker.unref?.();
    else void this.#stop();
  }

  #explain(reason: string): HeddleError {
    return this.#hasAnswered
      ? new HeddleError("internal", `the worker died (${reason}): create its sessions again`)
      : new HeddleError("load-failed", `could not start the worker: ${reason}`);
  }

  async #end(error: HeddleError): Promise<void> {
    if (this.#ending) return;
    this.#ending = error;
    current = undefined;
    stopHooks.delete(this.#stop);
    for (const resolve of this.#waiting.values()) resolve(undefined);
    await this.#worker.terminate();
  }
}

const finalizer = new FinalizationRegistry<[Link, Key]>(([link, key]) => link.release(key));

/** An object in the worker, which is released on request, or else when this is collected. */
export class Remote {
  readonly link: Link;
  readonly #key = nextNumber();
  readonly #what: string;
  #isDisposed = false;

  constructor(link: Link, what: string) {
    this.link = link;
    this.#what = what;
    link.hold(this.#key);
    finalizer.register(this, [link, this.#key], this);
  }

  /** The key, or the reason why the object is gone. */
  get key(): Key {
    const { ending } = this.link;
    if (this.#isDisposed || ending?.code === "disposed") failDisposed(this.#what);
    if (ending) throw ending;
    return this.#key;
  }

  /** Waits for the call that makes the object, and disposes of this if that fails. */
  async complete<T>(call: Promise<T>): Promise<T> {
    try {
      return await call;
    } catch (error) {
      this.dispose();
      throw error;
    }
  }

  /** A fork of a session or of a decoder. */
  async fork(): Promise<Remote> {
    const { link, key } = this;
    const copy = new Remote(link, this.#what);
    await copy.complete(link.call("fork", [copy.key, key]));
    return copy;
  }

  dispose(): void {
    if (!finalizer.unregister(this)) return;
    this.#isDisposed = true;
    this.link.release(this.#key);
  }
}
