// Reads a stream without leaving its chunks to the garbage collector, which lets tens of megabytes pile up.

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
 * buffer. A program's own is not, since it may never answer such a read once it has closed.
 */
export async function forEachChunk(
  stream: ReadableStream<Uint8Array>,
  isFetched: boolean,
  signal: AbortSignal,
  write: (chunk: Uint8Array) => void,
): Promise<void> {
  const reader = isFetched && readerIntoOwnBuffer(stream);
  if (!reader) return stream.pipeTo(new WritableStream({ write }), { signal });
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
