// The worker's side of `worker: true`: an engine of its own, whose objects the page knows by keys.
// Each method begins as its message arrives, so sessions see calls in the order that the page made.

import { HeddleError } from "../base/error.js";
import { host } from "../base/host.js";
import { engine } from "../engine/engine.js";
import { acquireGpu, mayUseGpu } from "../engine/gpu.js";
import { init } from "../engine/init.js";
import type { Datum } from "../engine/parcel.js";
import type { Loop, Outcome, Task } from "../generate/driver.js";
import { LocalDriver, type Part } from "../generate/local.js";
import type { Graph } from "../graph/graph.js";
import { unreadable } from "../io/bytes.js";
import type { ModelFile } from "../io/download.js";
import { Model } from "../io/model.js";
import { fromPieces } from "../io/pieces.js";
import { DeviceTensor } from "../session/device-tensor.js";
import type { Feed, Feeds } from "../session/feed.js";
import { Session } from "../session/session.js";
import {
  type BareDatum,
  buffersOf,
  errorOf,
  failureOf,
  type Key,
  type Reply,
  type Request,
  revive,
  type SentFeed,
  type SentFile,
} from "./messages.js";
import type { Methods, SentFeeds, SentPart } from "./methods.js";

interface Held {
  dispose(): void;
}

/**
 * The page's objects. A key is reserved when the call that makes its object begins, and removed when
 * the page releases it. That may happen before the object is ready.
 */
const objects = new Map<Key, Held | undefined>();
/** What `reset` could not throw, since the page does not wait for it. */
const failedResets = new WeakMap<Session, unknown>();

function fill(key: Key, object: Held): void {
  if (objects.has(key)) objects.set(key, object);
  else object.dispose();
}

function sessionAt(key: Key): Session {
  const session = objects.get(key) as Session;
  const failure = failedResets.get(session);
  if (failedResets.delete(session)) throw failure;
  return session;
}

function receiveFeed(feed: SentFeed): Feed {
  if ("failure" in feed) throw errorOf(feed.failure);
  return "key" in feed ? (objects.get(feed.key) as DeviceTensor) : revive(feed.datum);
}

function receiveFeeds(feeds: SentFeeds): Feeds {
  return Object.fromEntries(feeds.map(([name, feed]) => [name, receiveFeed(feed)]));
}

/** Calls `use` with the page's custom operators set to fail, so that no built-in replaces one. */
function refusing<T>(operators: string[], use: () => T): T {
  const { native } = engine();
  const expand = engine().reporting(() => {
    throw new HeddleError("unsupported", "a JavaScript operator cannot run in a worker");
  });
  const registrations = operators.map((name) => native.opRegister(name, { expand }, false));
  try {
    return use();
  } finally {
    for (const registration of registrations) native.opUnregister(registration);
  }
}

/** A model on its way from files to a session. Disposing it aborts the work. */
class Load {
  readonly #controller = new AbortController();
  /** With this the work goes in slices, and other sessions run in between. */
  readonly signal = this.#controller.signal;
  readonly #files: ModelFile[] = [];
  model: Model | undefined;
  graph: Graph | undefined;

  receive({ label, contents }: SentFile): ModelFile {
    try {
      const bytes = Array.isArray(contents) ? fromPieces(contents) : host.files!.open(contents);
      this.#files.push({ label, bytes });
      return { label, bytes };
    } catch (error) {
      throw unreadable(error, label);
    }
  }

  closeFiles(): void {
    this.model?.dispose();
    for (const { bytes } of this.#files.splice(0)) bytes.close?.();
  }

  dispose(): void {
    this.#controller.abort();
    this.closeFiles();
    this.graph?.dispose();
  }
}

/** A decoder's loop. Disposing it aborts the step that is under way. */
class AbortableLoop {
  readonly #controller = new AbortController();
  readonly #loop: Loop;

  constructor(loop: Loop) {
    this.#loop = loop;
  }

  step(task: Task): Promise<Outcome> {
    return this.#loop.step(task, this.#controller.signal);
  }

  dispose(): void {
    this.#controller.abort();
    this.#loop.dispose();
  }
}

const methods: Methods = {
  async start(options, binary) {
    const wasm = binary instanceof WebAssembly.Module ? binary : (name: string) => binary[name]!;
    await init({ ...options, wasm });
  },

  async expectGpu() {
    await acquireGpu();
  },

  open(key, file, location) {
    const load = new Load();
    objects.set(key, load);
    load.model = new Model(load.receive(file), location);
    return load.model.parse(load.signal);
  },

  async read(key, files, sizes, operators, device) {
    const load = objects.get(key) as Load;
    const received = files.map((file) => load.receive(file));
    const lazily = mayUseGpu(device);
    load.graph = await refusing(operators, () =>
      load.model!.read(received, sizes, lazily, load.signal),
    );
    if (!lazily) load.closeFiles();
    const { inputs, outputs, metadata } = load.graph;
    return { inputs, outputs, metadata };
  },

  async compile(key, load, consume, options) {
    objects.set(key, undefined);
    const { graph, signal } = objects.get(load) as Load;
    const session = await Session.compile(graph!, consume, options, signal);
    fill(key, session);
    return session.device;
  },

  async run(key, feeds, options, call, kept) {
    const controller = new AbortController();
    objects.set(call, { dispose: () => controller.abort() });
    for (const each of kept) objects.set(each, undefined);
    try {
      // With a signal the run goes in slices, and other messages are read in between.
      const outputs = await sessionAt(key).run<Record<string, Datum | DeviceTensor>>(
        receiveFeeds(feeds),
        { ...options, signal: controller.signal },
      );
      return Object.entries(outputs).map(([name, value]): [string, BareDatum] => {
        if (!(value instanceof DeviceTensor)) return [name, value];
        fill(kept[options.keepOnDevice!.indexOf(name)]!, value);
        return [name, { dtype: value.dtype, shape: value.shape, data: [] }];
      });
    } finally {
      objects.delete(call);
    }
  },

  async inspect(key, feeds) {
    return [...(await sessionAt(key).inspect(receiveFeeds(feeds)))];
  },

  async profile(key, feeds) {
    return (await sessionAt(key).profile(receiveFeeds(feeds))).steps;
  },

  reset(key, initial) {
    const session = objects.get(key) as Session;
    try {
      session.reset(receiveFeeds(initial));
    } catch (error) {
      const { code, message } = failureOf(error);
      failedResets.set(session, new HeddleError(code, `an earlier reset failed: ${message}`));
    }
  },

  async fork(key, original) {
    objects.set(key, undefined);
    fill(key, await sessionAt(original).fork());
  },

  async readTensor(key) {
    return (objects.get(key) as DeviceTensor).read();
  },

  async compileDecoder(key, model, encoder, options, maxLength) {
    objects.set(key, undefined);
    const part = ([load, consume]: SentPart): Part => [(objects.get(load) as Load).graph!, consume];
    const { signal } = objects.get(model[0]) as Load;
    const parts = [part(model), encoder ? part(encoder) : []] satisfies [Part, Part | []];
    const driver = await LocalDriver.compile(...parts, options, maxLength, signal);
    fill(key, driver);
    return driver.device;
  },

  stepDecoder(loop, key, task, beginning) {
    if (beginning) {
      const driver = objects.get(key) as LocalDriver;
      const begun = driver.begin(beginning.request, receiveFeeds(beginning.feeds));
      objects.set(loop, new AbortableLoop(begun));
    }
    return (objects.get(loop) as AbortableLoop).step(task);
  },

  resetDecoder(key) {
    (objects.get(key) as LocalDriver).reset();
  },

  release(key) {
    objects.get(key)?.dispose();
    objects.delete(key);
  },
};

/** Carries out a request, and sends the outcome. */
export async function answer(
  { id, method, args }: Request,
  send: (reply: Reply, transfer: ArrayBuffer[]) => void,
): Promise<void> {
  try {
    const result = await Reflect.apply(methods[method as keyof Methods], methods, args);
    send({ id, result }, buffersOf(result));
  } catch (error) {
    send({ id, failure: failureOf(error) }, []);
  }
}
