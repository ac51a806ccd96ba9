// What a trainer's checkpoint holds besides variables. docs/compatibility.md has the format.

import { HeddleError } from "../../base/error.js";
import type { SafetensorsReader } from "../../io/safetensors.js";
import { type Tensor, tensor } from "../../tensor/tensor.js";
import type { Patterns } from "../tracing/shapes.js";
import { PROGRESS_ENTRY as ENTRY } from "./entries.js";

/** Where training stands. Random draws and the order of examples follow from this alone. */
export interface Progress {
  seed: number;
  /** The steps that have succeeded. */
  steps: number;
  /** The epochs that are complete: in all, and in the latest fit. */
  passes: number;
  epoch: number;
  /** The examples that the present epoch has had. */
  offset: number;
  /** Their mean loss, and what that counts for; see `Measure`. */
  tally?: [loss: number, share: number];
  /** The fingerprint of the data that this position is in, if that is known. */
  data?: number;
  /** The `epochs` of the latest fit, until it has resolved. */
  goal?: number;
  /** Plans for other patterns of sizes may round otherwise, so an exact resumption needs these. */
  patterns: Patterns;
}

/**
 * Whether a fit of `epochs` on some data goes on from this position. If not, it starts at epoch 0: the
 * position is in other data, or would leave it nothing to do.
 */
export function resumes(progress: Progress, data: number, epochs: number): boolean {
  if ((progress.data ?? data) !== data) return false;
  // A fit that stopped right after its last step resumes too, so that every checkpoint gives one result.
  return progress.epoch < epochs || progress.goal === epochs;
}

type Saved = Progress & {
  lr: number;
  /** Whether the file covers plain objects, Maps, Sets and stores. Those of 0.1.0 do not. */
  collections: boolean;
};

/** Goes up when an earlier reader would misread a checkpoint. Every earlier version stays readable. */
const VERSION = 1;

/** A checkpoint's entry for it, which is JSON in UTF-8. */
export function progressEntry(saved: Saved): [name: string, value: Tensor] {
  return [ENTRY, tensor(new TextEncoder().encode(JSON.stringify({ version: VERSION, ...saved })))];
}

function parse(entry: Tensor): Partial<Saved & { version: number }> | null {
  try {
    return JSON.parse(new TextDecoder().decode(entry.data as Uint8Array));
  } catch {
    return null;
  }
}

/** What a checkpoint has of it. */
export function readProgress(file: SafetensorsReader): Saved {
  if (!file.has(ENTRY)) {
    const message = `the checkpoint has no "${ENTRY}": give one of weights alone to the module's load`;
    throw new HeddleError("invalid-argument", message);
  }
  const {
    version,
    seed,
    steps,
    passes,
    epoch,
    offset,
    tally,
    patterns,
    data,
    goal,
    lr,
    collections,
  } = parse(file.read(ENTRY)) ?? {};
  if (typeof version === "number" && version > VERSION) {
    const message = `the checkpoint has format version ${version}, and this Heddle reads up to ${VERSION}: update Heddle, or give it to the module's load for the weights alone`;
    throw new HeddleError("unsupported", message);
  }
  const isCount = (count: unknown) => Number.isSafeInteger(count) && Number(count) >= 0;
  const isDimension = (size: unknown) => typeof size === "string" || isCount(size);
  const isShapes = (shapes: unknown) =>
    Array.isArray(shapes) &&
    shapes.every((shape) => Array.isArray(shape) && shape.every(isDimension));
  const isValid =
    version === VERSION &&
    [seed, steps, passes, epoch, offset].every(isCount) &&
    [data, goal].every((count) => count === undefined || isCount(count)) &&
    (tally === undefined ||
      (Array.isArray(tally) && tally.length === 2 && tally.every(Number.isFinite))) &&
    patterns instanceof Object &&
    Object.values(patterns).every(isShapes) &&
    Number.isFinite(lr) &&
    Number(lr) >= 0;
  if (!isValid) throw new HeddleError("invalid-model", `the checkpoint's "${ENTRY}" is damaged`);
  const progress = { seed, steps, passes, epoch, offset, tally, patterns, data, goal };
  return { ...progress, lr, collections: collections === true } as Saved;
}
