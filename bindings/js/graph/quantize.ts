// Making a model smaller, with weights of float16, int8 or int4.

import {
  callUser,
  checkChoice,
  checkInteger,
  checkOptions,
  checkSignal,
  refuse,
} from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { inSlices, unlessAborted } from "../base/schedule.js";
import type { Weight } from "../builder/weights.js";
import { whenFetched } from "../engine/gpu.js";
import type { Handle } from "../engine/native.js";
import { Owned } from "../engine/owned.js";
import { Parcel } from "../engine/parcel.js";
import type { Feeds } from "../session/feed.js";
import { pack } from "../session/runner.js";
import { Graph } from "./graph.js";

/** How far quantising has come. Calibration comes first, and then the weights are converted. */
export interface QuantizeProgress {
  /** The calibration feeds that have been run. */
  readonly feeds: number;
  /** The bytes of the original weights that have been converted, and all of them. */
  readonly loaded: number;
  readonly total: number;
}

/** How to quantise. */
export interface QuantizeOptions {
  /** What the weights become. Inputs and outputs keep their dtypes. */
  to: "float16" | "int8" | "int4";
  /** Typical feeds, which buy accuracy. With them, "int8" also runs convolutions on integers. */
  calibration?: Iterable<Feeds> | AsyncIterable<Feeds>;
  /** Picks weights to leave alone. */
  skip?: (name: string, weight: Weight) => boolean;
  /** How many weights share a scale: 16, 32 (the default), 64, 128 or 256. */
  blockSize?: number;
  onProgress?: (progress: QuantizeProgress) => void;
  /** Stops the work when it is aborted. */
  signal?: AbortSignal;
}

/** What quantising did. */
export interface QuantizeStats {
  /** The size of the constants and variables. */
  readonly bytesBefore: number;
  readonly bytesAfter: number;
  /** The weights that stay as they were. */
  readonly skipped: readonly { readonly name: string; readonly reason: string }[];
  /** After calibration, each float output's RMS error over its RMS, on the first feeds. */
  readonly errors?: Readonly<Record<string, number>>;
}

/** A quantised graph, and how it differs from the original. */
export interface QuantizeResult {
  readonly graph: Graph;
  readonly stats: QuantizeStats;
}

type Quantizer = Owned<Handle<"Quantizer">>;

/** In the order of the engine's QuantizeTo. */
const TARGETS = ["float16", "int8", "int4"] as const;
const OPTIONS = ["to", "calibration", "skip", "blockSize", "onProgress", "signal"] as const;

function checkQuantizeOptions(options: QuantizeOptions): void {
  const { to, calibration = [], blockSize = 32 } = checkOptions("quantize", options, OPTIONS);
  checkChoice("to", to, TARGETS);
  checkInteger("blockSize", blockSize, 1);
  if (blockSize > 256) refuse("blockSize", "16, 32, 64, 128 or 256", blockSize);
  if (![Symbol.iterator, Symbol.asyncIterator].some((key) => key in Object(calibration))) {
    refuse("calibration", "an iterable of feeds", calibration);
  }
  for (const name of ["skip", "onProgress"] as const) {
    if (typeof (options[name] ?? Object) !== "function") refuse(name, "a function", options[name]);
  }
  checkSignal(options.signal);
}

/** Queues a run on the feeds, which are copied. */
function queueFeeds(quantizer: Quantizer, graph: Graph, feeds: Feeds): void {
  const maps = new Map(graph.inputs.filter(({ key }) => key).map((input) => [input.name, input]));
  Parcel.temporary((parcel) => {
    const names = pack(feeds, parcel, "feed", maps);
    quantizer.native.quantizerCalibrate(quantizer.handle, names, parcel.handle);
  });
}

/**
 * Makes a graph for inference whose weights take less room. The original is unchanged. The work is
 * done on the CPU, in slices between which the event loop runs.
 */
export async function quantize(graph: Graph, options: QuantizeOptions): Promise<QuantizeResult> {
  if (!(graph instanceof Graph)) refuse("what is quantised", "a Graph", graph);
  checkQuantizeOptions(options);
  const { to, calibration, skip, blockSize = 32, onProgress, signal } = options;
  const quantizer: Quantizer = await whenFetched(() => {
    const { native, handle } = graph.owned;
    return new Owned(native.quantizerCreate(handle, TARGETS.indexOf(to), blockSize), "quantizer");
  });
  const progress = { feeds: 0, loaded: 0, total: 0 };
  const resume = (milliseconds: number) => {
    const isDone = quantizer.native.quantizerResume(quantizer.handle, milliseconds, progress);
    callUser("onProgress", () => onProgress?.({ ...progress }));
    return isDone;
  };
  const work = () => inSlices(resume, signal, true);
  const calibrate = async () => {
    for await (const feeds of calibration ?? []) {
      try {
        queueFeeds(quantizer, graph, feeds);
        await work();
      } catch (error) {
        const isAboutFeeds = /^(invalid-argument|shape-mismatch|missing-input)$/;
        if (!(error instanceof HeddleError && isAboutFeeds.test(error.code))) throw error;
        throw new HeddleError(error.code, `calibration[${progress.feeds}]: ${error.message}`);
      }
      progress.feeds++;
    }
    if (calibration && progress.feeds === 0) refuse("calibration", "one feed or more", calibration);
  };

  try {
    await work();
    const weights = quantizer.native.quantizerWeights(quantizer.handle);
    for (const [index, { name, shape, consumers }] of weights.entries()) {
      if (callUser("skip", () => skip?.(name, { shape, consumers }))) {
        quantizer.native.quantizerSkip(quantizer.handle, index);
      }
    }
    // The next feed may be long in coming.
    await unlessAborted(calibrate(), signal);
    quantizer.native.quantizerConvert(quantizer.handle);
    await work();
    checkSignal(signal);
    const filled = {} as Omit<QuantizeStats, "errors"> & { errors: [string, number][] };
    const result = new Graph(quantizer.native.quantizerFinish(quantizer.handle, filled));
    const { errors, ...stats } = filled;
    return {
      graph: result,
      stats: calibration ? { ...stats, errors: Object.fromEntries(errors) } : stats,
    };
  } finally {
    quantizer.dispose();
  }
}
