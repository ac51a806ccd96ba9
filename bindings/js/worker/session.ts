// A session that runs in the worker, as the page sees it.

import { checkChoice, checkOptions, checkSignal } from "../base/check.js";
import { Resource } from "../engine/owned.js";
import type { Feeds } from "../session/feed.js";
import { checkNames, RUN_OPTIONS, type RunOptions } from "../session/options.js";
import { type Profile, profileOf } from "../session/profile.js";
import type { ValueSpec } from "../tensor/spec.js";
import type { Tensor } from "../tensor/tensor.js";
import { failInWorker, packFeeds, WorkerTensor } from "./feeds.js";
import { nextNumber, Remote } from "./link.js";
import { type BareTensor, revive } from "./messages.js";

type Description = Pick<WorkerSession, "inputs" | "outputs" | "metadata" | "device">;

/** It has every public member of `Session`, and `Session.create` returns it as one. */
export class WorkerSession extends Resource {
  readonly inputs: readonly ValueSpec[];
  readonly outputs: readonly ValueSpec[];
  readonly metadata: Readonly<Record<string, string>>;
  readonly device: "cpu" | "webgpu";
  /** A device cannot leave the worker. */
  readonly gpuDevice = null;
  readonly #remote: Remote;
  /** The inputs that are state. */
  readonly #state: readonly string[];

  constructor(remote: Remote, description: Description, state: readonly string[]) {
    super();
    this.#remote = remote;
    this.#state = state;
    this.inputs = description.inputs;
    this.outputs = description.outputs;
    this.metadata = description.metadata;
    this.device = description.device;
  }

  async run<Outputs>(feeds: Feeds, options: RunOptions = {}): Promise<Outputs> {
    const { outputs, keepOnDevice = [], signal } = checkOptions("run", options, RUN_OPTIONS);
    checkSignal(signal);
    const { link, key } = this.#remote;
    const sent = {
      outputs: outputs === undefined ? outputs : checkNames("outputs", outputs),
      keepOnDevice: checkNames("keepOnDevice", keepOnDevice),
    };
    const packed = packFeeds(feeds, "feed");
    const kept = sent.keepOnDevice.map(() => new Remote(link, "DeviceTensor"));
    const keys = kept.map((remote) => remote.key);
    const call = nextNumber();
    const abort = () => link.tell("release", [call]);
    signal?.addEventListener("abort", abort);
    try {
      const results = await link.call(
        "run",
        packed.then((entries) => [key, entries, sent, call, keys]),
        // An aborted run leaves state as it was, and only the worker knows if it was too late for that.
        this.#state.length > 0 ? undefined : signal,
      );
      const entries = results.map(([name, datum]) => {
        const remote = kept[sent.keepOnDevice.indexOf(name)];
        if (!remote) return [name, revive(datum)];
        const { dtype, shape } = datum as BareTensor;
        return [name, new WorkerTensor(dtype, shape, remote)];
      });
      return Object.fromEntries(entries);
    } catch (error) {
      for (const remote of kept) remote.dispose();
      throw signal?.aborted ? signal.reason : error;
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  }

  runSync(): never {
    return failInWorker("runSync");
  }

  async inspect(feeds: Feeds): Promise<Map<string, Tensor>> {
    const values = await this.#remote.link.call("inspect", this.#withFeeds(feeds, "feed"));
    return new Map(values.map(([name, datum]) => [name, revive(datum) as Tensor]));
  }

  async profile(feeds: Feeds): Promise<Profile> {
    return profileOf(await this.#remote.link.call("profile", this.#withFeeds(feeds, "feed")));
  }

  /** The worker checks dtypes and shapes, so the next call reports those. */
  reset(initial: Feeds = {}): void {
    const args = this.#withFeeds(initial, "state");
    for (const [name, feed] of Object.entries(initial)) {
      if (feed !== undefined) checkChoice("each input to reset", name, this.#state);
    }
    this.#remote.link.tell("reset", args);
  }

  async fork(): Promise<WorkerSession> {
    return new WorkerSession(await this.#remote.fork(), this, this.#state);
  }

  dispose(): void {
    this.#remote.dispose();
  }

  #withFeeds(feeds: Feeds, role: string) {
    const { key } = this.#remote;
    return packFeeds(feeds, role).then((entries): [number, typeof entries] => [key, entries]);
  }
}
