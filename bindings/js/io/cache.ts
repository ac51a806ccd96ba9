// The `cache` option: downloads that are kept in the Cache API, under the URLs that were asked for.
//
// A file is stored once it has arrived whole, from the pieces that hold it anyway. Storing a clone of
// the response would buffer the file a second time, and could not record its checksum.

import { HeddleError } from "../base/error.js";
import type { Bytes } from "../base/host.js";
import { nextSlice } from "../base/schedule.js";
import { PIECE_BYTES } from "./pieces.js";

/** The name of the cache that `cache: true` stands for. */
export const DEFAULT_CACHE = "heddle";

/** The header in which an entry has the checksum of its body. */
const CHECKSUM = "heddle-checksum";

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

/** The place of one file in a cache. A failure of the cache is ignored: a load can do without it. */
export class CacheEntry {
  readonly #cache: Cache;
  readonly #request: Request;

  private constructor(cache: Cache, request: Request) {
    this.#cache = cache;
    this.#request = request;
  }

  /** The entry for a file, unless it is not to be downloaded whole or the host has no such cache. */
  static async of(name: string, source: string | URL | Request): Promise<CacheEntry | undefined> {
    try {
      const request = source instanceof Request ? source : new Request(source);
      const isWhole = request.method === "GET" && !request.headers.has("range");
      if (!isWhole || !request.url.startsWith("http")) return undefined;
      return new CacheEntry(await caches.open(name), request);
    } catch {
      return undefined;
    }
  }

  /** The file, if it is there and intact. `receive` reads a body of the given length. */
  async read(
    receive: (body: ReadableStream<Uint8Array>, length: number) => Promise<Bytes>,
    signal: AbortSignal,
  ): Promise<Bytes | undefined> {
    if (this.#request.cache === "reload") return undefined;
    let bytes: Bytes | undefined;
    try {
      const response = await this.#cache.match(this.#request.url);
      const checksum = response?.headers.get(CHECKSUM);
      if (!checksum) return undefined;
      bytes = await receive(response!.body!, Number.parseInt(checksum, 10));
      if ((await checksumOf(bytes, signal)) === checksum) return bytes;
    } catch (error) {
      if (signal.aborted || error instanceof HeddleError) throw error;
    }
    bytes?.close?.();
    return undefined;
  }

  /** Stores a file. If that fails, an older version must not stay in its place. */
  async write(bytes: Bytes, signal: AbortSignal): Promise<void> {
    try {
      const checksum = await checksumOf(bytes, signal);
      const headers = { "content-length": `${bytes.size}`, [CHECKSUM]: checksum };
      await this.#cache.put(this.#request.url, new Response(streamOf(bytes, signal), { headers }));
    } catch {
      await this.delete();
    }
  }

  async delete(): Promise<void> {
    await this.#cache.delete(this.#request.url).catch(() => {});
  }
}
