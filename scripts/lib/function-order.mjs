// Orders a binary's functions so that similar ones are neighbours. gzip finds a repetition only
// within 32 KB, so this makes the download about 8% smaller. The functions themselves stay as they are.

import { readFileSync, writeFileSync } from "node:fs";
import { Failure, run } from "./process.mjs";
import {
  binaryOf,
  customSection,
  importsOf,
  numberOf,
  Reader,
  SECTION,
  sectionsOf,
  vectorOf,
} from "./wasm-format.mjs";

// These three were chosen by trial. Nearby values give a download within 1% of theirs.
/** The length of a phrase: a run of bytes that two functions may have in common. */
const PHRASE_BYTES = 6;
/** How much of the code that was placed last a function is compared with. */
const WINDOW_BYTES = 16_000;
/** A score is divided by this power of the function's length. At 1, short ones would all go first. */
const LENGTH_EXPONENT = 0.7;

/** A call takes one byte for an index below this, and two for the others. */
const SHORT_INDICES = 128;
/** The part of the section "name" that names functions. */
const FUNCTION_NAMES = 1;
/** What the binaries may use. They do not say so themselves, and wasm-opt has to know. */
const FEATURES = [
  "bulk-memory",
  "exception-handling",
  "multivalue",
  "nontrapping-float-to-int",
  "reference-types",
  "relaxed-simd",
  "simd",
  "threads",
];

/**
 * @typedef {object} Phrase
 * @property {Candidate[]} holders the functions that contain it
 * @property {number} inWindow how many of those are in the window
 *
 * @typedef {object} Candidate a function
 * @property {number} index its position in the linked binary's code
 * @property {number} bytes
 * @property {Phrase[]} phrases
 * @property {number} scale what a phrase counts for in a function of this length
 * @property {number} score how much it has in common with the window
 */

/** @param {Buffer[]} bodies */
function candidatesOf(bodies) {
  /** @type {Map<number, Phrase>} */
  const known = new Map();
  return bodies.map((body, index) => {
    const keys = new Set();
    for (let at = 0; at + PHRASE_BYTES <= body.length; at++) {
      keys.add(body.readUIntLE(at, PHRASE_BYTES));
    }
    const scale = (keys.size + 1) ** -LENGTH_EXPONENT;
    /** @type {Candidate} */
    const candidate = { index, bytes: body.length, phrases: [], scale, score: 0 };
    for (const key of keys) {
      const phrase = known.get(key) ?? { holders: [], inWindow: 0 };
      known.set(key, phrase);
      phrase.holders.push(candidate);
      candidate.phrases.push(phrase);
    }
    return candidate;
  });
}

/**
 * Updates the scores for a function that enters the window or leaves it. A rare phrase counts for
 * more, because a common one is likely to be near wherever a function goes.
 * @param {Candidate} candidate
 * @param {1 | -1} change
 */
function updateScores({ phrases }, change) {
  for (const phrase of phrases) {
    const wasAbsent = phrase.inWindow === 0;
    phrase.inWindow += change;
    if (!wasAbsent && phrase.inWindow > 0) continue;
    const weight = change / Math.sqrt(phrase.holders.length);
    for (const holder of phrase.holders) holder.score += weight * holder.scale;
  }
}

/**
 * Places, again and again, the function that has most in common with those placed last.
 * @param {Buffer[]} bodies
 * @param {number} fixed how many of the first keep their places
 * @returns {number[]} the new position of each
 */
function positionsBySimilarity(bodies, fixed) {
  const waiting = candidatesOf(bodies);
  const positions = bodies.map(() => 0);
  /** @type {Candidate[]} */
  const window = [];
  let windowBytes = 0;
  for (let position = 0; position < bodies.length; position++) {
    const choices = position < fixed ? waiting.slice(0, 1) : waiting;
    const next = choices.reduce((best, other) => (other.score > best.score ? other : best));
    waiting.splice(waiting.indexOf(next), 1);
    positions[next.index] = position;
    window.push(next);
    windowBytes += next.bytes;
    updateScores(next, 1);
    while (window[0] && windowBytes - window[0].bytes > WINDOW_BYTES) {
      windowBytes -= window[0].bytes;
      updateScores(window[0], -1);
      window.shift();
    }
  }
  return positions;
}

/**
 * The binary with each function named by its new position.
 * @param {Buffer} binary
 */
function namedByPosition(binary) {
  const sections = sectionsOf(binary);
  const imports = sections.find(({ id }) => id === SECTION.imports);
  const code = sections.find(({ id }) => id === SECTION.code);
  if (!imports || !code) throw new Failure("The linked binary lacks imports or code.");
  const firstIndex = importsOf(imports.bytes).functionCount;
  const reader = new Reader(code.bytes);
  const bodies = Array.from({ length: reader.number() }, () => reader.vector());

  // The link has put the functions that are called most first, where their indices are short.
  const names = positionsBySimilarity(bodies, SHORT_INDICES - firstIndex).flatMap((position, i) => [
    numberOf(firstIndex + i),
    vectorOf(Buffer.from(String(position).padStart(6, "0"))),
  ]);
  const table = vectorOf(Buffer.concat([numberOf(bodies.length), ...names]));
  const section = customSection("name", Buffer.concat([numberOf(FUNCTION_NAMES), table]));
  return binaryOf([...sections, section]);
}

/**
 * Has wasm-opt sort the functions by those names, correct every reference and drop the names.
 * @param {import("./toolchain.mjs").Toolchain} toolchain
 * @param {string} file a linked release binary
 */
export function orderedBinary({ wasmOpt }, file) {
  const ordered = file.replace(/\.wasm$/, "-ordered.wasm");
  writeFileSync(ordered, namedByPosition(readFileSync(file)));
  run(wasmOpt, [
    ...[ordered, "-o", ordered, "--reorder-functions-by-name"],
    // These run no further pass. They have the code written as compactly as the link wrote it.
    ...["--optimize-level=2", "--shrink-level=2", "--optimize-stack-ir"],
    ...FEATURES.map((feature) => `--enable-${feature}`),
  ]);
  return readFileSync(ordered);
}
