// Reads a stream without leaving its chunks to the garbage collector, which lets tens of megabytes pile up.

/**
 * Whether it is a stream of bytes, which gives each chunk's buffer to its reader alone. Any other
 * stream may pass on arrays that the program still uses.
 */
function givesAwayChunks(stream: ReadableStream<Uint8Array>): boolean {
  try {
    stream.getReader({ mode: "byob" }).releaseLock();
    return true;
  } catch {
    return false;
  }
}

/** Hands `use` each chunk, which lasts only for that call. */
export function forEachChunk(
  stream: ReadableStream<Uint8Array<ArrayBuffer>>,
  signal: AbortSignal,
  use: (chunk: Uint8Array) => void,
): Promise<void> {
  const frees = givesAwayChunks(stream);
  const write = (chunk: Uint8Array<ArrayBuffer>) => {
    use(chunk);
    // Node 20 has no such method.
    if (frees) chunk.buffer.transfer?.(0);
  };
  return stream.pipeTo(new WritableStream({ write }), { signal });
}
