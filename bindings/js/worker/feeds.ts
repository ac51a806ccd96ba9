// Tensors on their way to the worker, and those that stay there.

import { checkRecord, messageOf, refuse } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { ADD_TO, ANY_TENSOR, unwrapped } from "../engine/parcel.js";
import { DeviceTensor } from "../session/device-tensor.js";
import type { Feed, Feeds } from "../session/feed.js";
import type { DType } from "../tensor/dtype.js";
import { holdsMaps } from "../tensor/maps.js";
import { checkTensor, copyOf, type Tensor } from "../tensor/tensor.js";
import type { Remote } from "./link.js";
import { type BareTensor, failureOf, revive, type SentFeed } from "./messages.js";

/** Fails with `unsupported`. */
export function failInWorker(what: string): never {
  throw new HeddleError("unsupported", `${what} cannot be used with worker: true`);
}

/** An output that a session in the worker has kept. */
export class WorkerTensor extends DeviceTensor {
  readonly #remote: Remote;

  constructor(dtype: DType, shape: readonly number[], remote: Remote) {
    super(dtype, shape, null);
    this.#remote = remote;
    const get = () => failInWorker("gpuBuffer");
    Object.defineProperty(this, "gpuBuffer", { get, enumerable: false });
  }

  static keyOf(tensor: WorkerTensor): number {
    return tensor.#remote.key;
  }

  /** @internal */
  override [ADD_TO](): void {
    throw new HeddleError("unsupported", "it is kept in the worker: feed what its read() gives");
  }

  override async read(): Promise<Tensor> {
    const { link, key } = this.#remote;
    return revive(await link.call("readTensor", [key])) as Tensor;
  }

  override dispose(): void {
    this.#remote.dispose();
  }
}

/** A copy with a buffer of its own. Cloning a view would take along all of the buffer behind it. */
function copy(given: Tensor): BareTensor {
  const { dtype, shape, data } = copyOf(given);
  for (const text of Array.isArray(data) ? data : []) {
    if (typeof text !== "string") refuse("each element", "a string", text);
  }
  return { dtype, shape: [...shape], data };
}

function pack(feed: Feed): SentFeed | Promise<Tensor> {
  if (feed instanceof WorkerTensor) return { key: WorkerTensor.keyOf(feed) };
  if (feed instanceof DeviceTensor) return feed.read();
  if (holdsMaps(feed)) return { datum: structuredClone(feed) };
  if (Array.isArray(feed)) return { datum: feed.map(copy) };
  return { datum: feed === null ? null : copy(checkTensor(feed, "it", ANY_TENSOR)) };
}

/**
 * Reads the feeds now. It throws at once for a bad one, and the promise never rejects: only a tensor
 * of the page's own engine has to be waited for, and its failure is sent in its place.
 */
export function packFeeds(feeds: Feeds, role: string): Promise<[string, SentFeed][]> {
  const entries: Promise<[string, SentFeed]>[] = [];
  for (const [name, feed] of Object.entries(checkRecord("the feeds", feeds))) {
    if (feed === undefined) continue;
    const explain = (cause: unknown) => {
      const code = cause instanceof HeddleError ? cause.code : "invalid-argument";
      return new HeddleError(code, `the ${role} "${name}": ${messageOf(cause)}`, { cause });
    };
    try {
      const packed = pack(unwrapped(feed));
      const sent =
        packed instanceof Promise
          ? packed.then(
              (datum) => ({ datum }),
              (error) => ({ failure: failureOf(explain(error)) }),
            )
          : Promise.resolve(packed);
      entries.push(sent.then((each) => [name, each]));
    } catch (error) {
      throw explain(error);
    }
  }
  return Promise.all(entries);
}
