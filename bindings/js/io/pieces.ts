// Files that are held in JavaScript's memory, as a list of arrays. Joining those would hold a file twice.

import type { Bytes } from "../base/host.js";

/** Copying this much takes well under a millisecond. */
export const PIECE_BYTES = 2 ** 20;

/** Reads arrays that are someone else's. */
export function fromChunks(chunks: Uint8Array[]): Bytes {
  let size = 0;
  const ends = chunks.map(({ length }) => (size += length));
  // Reads mostly go forward, so the search starts where the last one ended.
  let at = 0;
  return {
    size,
    read(target, offset) {
      for (let done = 0; done < target.length; ) {
        const position = offset + done;
        while (at > 0 && ends[at - 1]! > position) at--;
        while (ends[at]! <= position) at++;
        const start = position - (ends[at - 1] ?? 0);
        const piece = chunks[at]!.subarray(start, start + target.length - done);
        if (piece.length === 0) throw new Error("its buffer was detached");
        target.set(piece, done);
        done += piece.length;
      }
    },
    close: () => chunks.splice(0),
  };
}

/** Its buffer can shrink, which returns the memory at once, without a garbage collection. */
export function newPiece(length: number): Uint8Array<ArrayBuffer> {
  return new Uint8Array(new ArrayBuffer(length, { maxByteLength: length }), 0, length);
}

/** Reads arrays that it takes over, and frees each as soon as it is released. */
export function fromPieces(pieces: Uint8Array<ArrayBuffer>[]): Bytes {
  const chunks = fromChunks(pieces);
  let [next, freedBytes] = [0, 0];
  const release = (offset: number) => {
    while (next < pieces.length && freedBytes + pieces[next]!.length <= offset) {
      const piece = pieces[next++]!;
      freedBytes += piece.length;
      if (piece.buffer.resizable) piece.buffer.resize(0);
    }
  };
  const close = () => {
    release(chunks.size);
    chunks.close?.();
  };
  return { ...chunks, release, close };
}

/** Gathers the chunks of a download into pieces. */
export class PieceWriter {
  readonly #pieces: Uint8Array<ArrayBuffer>[] = [];
  size = 0;

  write(chunk: Uint8Array): void {
    for (let done = 0; done < chunk.length; ) {
      const filled = this.size % PIECE_BYTES;
      if (filled === 0) this.#pieces.push(newPiece(PIECE_BYTES));
      const part = chunk.subarray(done, done + PIECE_BYTES - filled);
      this.#pieces.at(-1)!.set(part, filled);
      done += part.length;
      this.size += part.length;
    }
  }

  finish(): Bytes {
    const pieces = this.#pieces;
    return fromPieces(pieces.map((piece, i) => piece.subarray(0, this.size - i * PIECE_BYTES)));
  }
}
