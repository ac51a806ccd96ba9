// Reads a stream without leaving its chunks to the garbage collector, which lets tens of megabytes pile up.

import { host } from "../base/host.js";
import { unlessAborted } from "../base/schedule.js";
import { PIECE_BYTES } from "./pieces.js";

/** Null unless it is a stream of bytes, which downloads in WebKit are not (as of WebKitGTK 2.50). */
function readerIntoOwnBuffer(stream: ReadableStream<Uint8Array>): ReadableStreamBYOBReader | null {
  try {
    return stream.getReader({ mode: "byob" });
  } catch {
    return null;
  }
}

/**
 * Hands `write` each chunk, which lasts only for that call. A stream that `isFetched` is read into one
 * buffer, or has its chunks freed. A program's own is not, since it may never answer such a read once
 * it has closed, and may still use its chunks.
 */
export async function forEachChunk(
  stream: ReadableStream<Uint8Array>,
  isFetched: boolean,
  signal: AbortSignal,
  write: (chunk: Uint8Array) => void,
): Promise<void> {
  const pipe = (write: (chunk: Uint8Array) => void) =>
    stream.pipeTo(new WritableStream({ write }), { signal });
  const reader = isFetched && readerIntoOwnBuffer(stream);
  if (!reader) return pipe(write);
  if (host.freeChunk) {
    // A stream of bytes gives each chunk to its reader alone, even if the response was cloned.
    reader.releaseLock();
    return pipe((chunk) => {
      write(chunk);
      host.freeChunk?.(chunk);
    });
  }
  try {
    for (let buffer = new ArrayBuffer(PIECE_BYTES); ; ) {
      const { done, value } = await unlessAborted(reader.read(new Uint8Array(buffer)), signal);
      if (done) return;
      write(value);
      buffer = value.buffer;
    }
  } catch (error) {
    reader.cancel(error).catch(() => {});
    throw error;
  }
}
