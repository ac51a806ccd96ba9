// Reads a WAV file, since Node has no decoder for sound.

import { readFileSync } from "node:fs";

/**
 * The samples of a file with one channel of 16 bits, and their rate.
 * @param {string} path
 */
export function readWav(path) {
  const file = readFileSync(path);
  const chunks = new Map();
  for (let at = 12; at + 8 <= file.length; ) {
    const size = file.readUInt32LE(at + 4);
    chunks.set(file.toString("latin1", at, at + 4), file.subarray(at + 8, at + 8 + size));
    at += 8 + size + (size % 2);
  }
  const [format, data] = [chunks.get("fmt "), chunks.get("data")];
  if (!format || !data || format.readUInt16LE(2) !== 1 || format.readUInt16LE(14) !== 16) {
    throw new Error(`${path} must be a WAV file with one channel of 16 bits: try ffmpeg -ac 1`);
  }
  const length = data.length >> 1;
  const samples = Float32Array.from({ length }, (_, i) => data.readInt16LE(2 * i) / 32768);
  return { samples, sampleRate: format.readUInt32LE(4) };
}
