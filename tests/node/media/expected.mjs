// What Pillow, torchvision and transformers give; see fixtures/record.py.

import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";

const text = gunzipSync(readFileSync(new URL("fixtures/expected.json.gz", import.meta.url)));
const decode = (key, value) =>
  key === "data" || key === "file" ? new Uint8Array(Buffer.from(value, "base64")) : value;

export const EXPECTED = JSON.parse(text, decode);

/** The largest difference between two arrays, which is NaN if their lengths differ. */
export function distance(a, b) {
  let largest = a.length === b.length ? 0 : Number.NaN;
  for (let i = 0; i < a.length; i++) largest = Math.max(largest, Math.abs(a[i] - b[i]));
  return largest;
}
