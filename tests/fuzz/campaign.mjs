// What the fuzzers in JavaScript share: how long they go on, and where they leave their findings.
// `npm run fuzz` sets HEDDLE_FUZZ_MINUTES, and HEDDLE_SEED picks other inputs.

import { createHash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Random } from "../node/random-graphs/composer.mjs";

export const minutes = Number(process.env.HEDDLE_FUZZ_MINUTES ?? 0);
export const random = new Random(Number(process.env.HEDDLE_SEED ?? 1));

/** Counts to `rounds` or, in a long run, for this share of its time. */
export function* campaign(rounds, share = 1) {
  const end = Date.now() + share * minutes * 60e3;
  for (let round = 0; minutes > 0 ? Date.now() < end : round < rounds; round++) yield round;
}

/** Writes an input where the libFuzzer targets write theirs, and gives its path. */
export function keepFinding(kind, bytes) {
  const folder = fileURLToPath(new URL("../../build/fuzz/findings/", import.meta.url));
  const path = `${folder}${kind}-${createHash("sha1").update(bytes).digest("hex")}`;
  mkdirSync(folder, { recursive: true });
  writeFileSync(path, bytes);
  return path;
}
