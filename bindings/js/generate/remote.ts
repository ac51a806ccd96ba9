// Drives a decoder in the worker. Each step is one call, and the first carries the request.

import { Graph } from "../graph/graph.js";
import type { Source } from "../io/bytes.js";
import type { LoadOptions } from "../io/download.js";
import type { Feeds } from "../session/feed.js";
import type { CompileOptions } from "../session/options.js";
import { withLoad } from "../worker/create.js";
import { packFeeds } from "../worker/feeds.js";
import { Remote } from "../worker/link.js";
import type { Beginning, SentPart } from "../worker/methods.js";
import type { Driver, Loop, Request } from "./driver.js";

/** A model, and how to load it. */
type Origin = [model: Graph | Source, loading: LoadOptions];

class RemoteDriver implements Driver {
  readonly device: "cpu" | "webgpu";
  readonly #remote: Remote;

  constructor(remote: Remote, device: "cpu" | "webgpu") {
    this.#remote = remote;
    this.device = device;
  }

  begin(request: Request, encode: Feeds): Loop {
    const { link } = this.#remote;
    let start: Promise<Beginning> | undefined = packFeeds(encode, "feed").then((feeds) => ({
      request,
      feeds,
    }));
    const loop = new Remote(link, "Decoder");
    return {
      step: (task, signal) => {
        const keys = [loop.key, this.#remote.key] as const;
        // Sending moves a buffer, and the user may have kept this one.
        const sent = typeof task === "string" ? task : task.slice();
        const first = Promise.resolve(start);
        start = undefined;
        return link.call(
          "stepDecoder",
          first.then((beginning) => [...keys, sent, beginning]),
          signal,
        );
      },
      dispose: () => loop.dispose(),
    };
  }

  reset(): void {
    this.#remote.link.tell("resetDecoder", [this.#remote.key]);
  }

  async fork(): Promise<RemoteDriver> {
    return new RemoteDriver(await this.#remote.fork(), this.device);
  }

  dispose(): void {
    this.#remote.dispose();
  }
}

/** Makes a decoder in the worker. */
export function createInWorker(
  model: Origin,
  encoder: Origin | undefined,
  options: CompileOptions,
  maxLength: number,
): Promise<Driver> {
  const send = <T>([source, loading]: Origin, use: (load: Remote, part: SentPart) => Promise<T>) =>
    withLoad(source, options, loading, (load) => use(load, [load.key, !(source instanceof Graph)]));
  return send(model, ({ link }, modelPart) => {
    const compile = async (encoderPart?: SentPart) => {
      const remote = new Remote(link, "Decoder");
      const device = await remote.complete(
        link.call(
          "compileDecoder",
          [remote.key, modelPart, encoderPart, options, maxLength],
          model[1].signal,
        ),
      );
      return new RemoteDriver(remote, device);
    };
    return encoder ? send(encoder, (_, part) => compile(part)) : compile();
  });
}
