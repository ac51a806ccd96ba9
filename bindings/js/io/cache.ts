// The `cache` option: downloads that are kept in the Cache API, under the URLs that were asked for.
//
// A file is stored once it has arrived whole, from the pieces that hold it anyway. Storing a clone of
// the response would buffer the file a second time, and could not record its checksum.
//
// A graph with the weights of another version gives wrong results and no error. So a load ends by
// storing a manifest of its files, and the next one reads them only if all of them are still there.

import { HeddleError } from "../base/error.js";
import type { Bytes } from "../base/host.js";
import { nextSlice } from "../base/schedule.js";
import { PIECE_BYTES } from "./pieces.js";

/** The name of the cache that `cache: true` stands for. */
export const DEFAULT_CACHE = "heddle";

/** The header in which an entry has the checksum of its body. */
const CHECKSUM = "heddle-checksum";

/** The query parameter that turns a model's URL into the key of its manifest. */
const MANIFEST = "heddle-manifest";

/** The size and a 32-bit hash of a file. It detects damage, and is no defence against forgery. */
async function checksumOf(bytes: Bytes, signal: AbortSignal): Promise<string> {
  const piece = new Uint8Array(PIECE_BYTES);
  const words = new Int32Array(piece.buffer);
  let hash = 0;
  for (let offset = 0; offset < bytes.size; offset += PIECE_BYTES) {
    await nextSlice();
    signal.throwIfAborted();
    bytes.read(piece.subarray(0, bytes.size - offset), offset);
    hash = mix(hash, words);
  }
  return `${bytes.size}:${hash}`;
}

function mix(seed: number, words: Int32Array): number {
  let hash = seed;
  for (let i = 0; i < words.length; i++) {
    hash = Math.imul(hash ^ words[i]!, 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return hash;
}

/**
 * The file as a stream whose chunks share one buffer, since new ones would pile up as garbage. The
 * stream queues nothing, and a cache has copied a chunk by the time that it asks for the next.
 */
function streamOf(bytes: Bytes, signal: AbortSignal): ReadableStream<Uint8Array> {
  const buffer = new Uint8Array(PIECE_BYTES);
  let offset = 0;
  async function pull(controller: ReadableStreamDefaultController<Uint8Array>) {
    await nextSlice();
    signal.throwIfAborted();
    if (offset === bytes.size) return controller.close();
    const piece = buffer.subarray(0, bytes.size - offset);
    bytes.read(piece, offset);
    offset += piece.length;
    controller.enqueue(piece);
  }
  return new ReadableStream({ pull }, { highWaterMark: 0 });
}

/** The request for a source that can be kept, which is one that downloads a whole file. */
export function keepableRequest(source: string | URL | Request): Request | undefined {
  try {
    const request = source instanceof Request ? source : new Request(source);
    const isWhole = request.method === "GET" && !request.headers.has("range");
    return isWhole && request.url.startsWith("http") ? request : undefined;
  } catch {
    return undefined;
  }
}

/** The files of one model in a cache. A failure of the cache is ignored: a load can do without it. */
export class KeptFiles {
  readonly #cache: Cache;
  readonly #manifestUrl: URL;
  /** The checksum of each file that belongs with the others, by its URL. */
  #manifest = new Map<string, string>();
  readonly #read: string[] = [];
  readonly #written: string[] = [];

  private constructor(cache: Cache, { url }: Request) {
    this.#cache = cache;
    this.#manifestUrl = new URL(url);
    this.#manifestUrl.searchParams.append(MANIFEST, "");
  }

  /** The files of the load that begins with `first`, unless the host has no such cache. */
  static async open(name: string, first: Request): Promise<KeptFiles | undefined> {
    try {
      const files = new KeptFiles(await caches.open(name), first);
      if (first.cache !== "reload") await files.#readManifest().catch(() => {});
      return files;
    } catch {
      return undefined;
    }
  }

  /** A file, if it is listed and intact. `receive` reads a body of the given length. */
  async read(
    { url, cache }: Request,
    receive: (body: ReadableStream<Uint8Array>, length: number) => Promise<Bytes>,
    signal: AbortSignal,
  ): Promise<Bytes | undefined> {
    if (cache === "reload") this.#manifest.delete(url);
    const checksum = this.#manifest.get(url);
    if (!checksum) return undefined;
    let bytes: Bytes | undefined;
    try {
      const response = await this.#cache.match(url);
      bytes = await receive(response!.body!, Number.parseInt(checksum, 10));
      if ((await checksumOf(bytes, signal)) === checksum) {
        this.#read.push(url);
        return bytes;
      }
    } catch (error) {
      if (signal.aborted || error instanceof HeddleError) throw error;
    }
    bytes?.close?.();
    return undefined;
  }

  /** Stores a download. This fails if a damaged file has changed since those that were read were kept. */
  async write({ url }: Request, bytes: Bytes, signal: AbortSignal): Promise<void> {
    const checksum = await checksumOf(bytes, signal);
    if ((this.#manifest.get(url) ?? checksum) !== checksum) {
      this.#manifest.clear();
      await this.#delete(this.#manifestUrl);
      if (this.#read.length > 0) {
        throw new Error("it has changed on the server since the model was kept: load it again");
      }
    }
    this.#manifest.set(url, checksum);
    this.#written.push(url);
    const headers = { "content-length": `${bytes.size}`, [CHECKSUM]: checksum };
    await this.#put(url, new Response(streamOf(bytes, signal), { headers }), signal);
  }

  /** Records that the files belong together, once the last of them has arrived. */
  async complete(): Promise<void> {
    if (this.#written.length === 0) return;
    await this.#put(this.#manifestUrl, new Response(JSON.stringify([...this.#manifest])));
  }

  /** Deletes the files that this load has read or written. */
  async forget(): Promise<void> {
    for (const url of [this.#manifestUrl, ...this.#read, ...this.#written]) await this.#delete(url);
  }

  /** Takes the kept manifest, if the cache still has each file in the version that it lists. */
  async #readManifest(): Promise<void> {
    const manifest = new Map<string, string>(
      await (await this.#cache.match(this.#manifestUrl))?.json(),
    );
    for (const [url, checksum] of manifest) {
      const response = await this.#cache.match(url);
      await response?.body?.cancel();
      if (response?.headers.get(CHECKSUM) !== checksum) return;
    }
    this.#manifest = manifest;
  }

  /** If there is no room, an older version goes too. After an abort it stays: it may be another load's. */
  async #put(url: string | URL, response: Response, signal?: AbortSignal): Promise<void> {
    try {
      await this.#cache.put(url, response);
    } catch {
      if (!signal?.aborted) await this.#delete(url);
    }
  }

  async #delete(url: string | URL): Promise<void> {
    await this.#cache.delete(url).catch(() => {});
  }
}
