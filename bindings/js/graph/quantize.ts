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

/**
 * How far {@link quantize} has come. It runs the calibration feeds first, and then converts the
 * weights.
 */
export interface QuantizeProgress {
  /** The number of calibration feeds that have run. */
  readonly feeds: number;
  /** The bytes of the original weights that have been converted. */
  readonly loaded: number;
  /** The bytes of all the original weights. */
  readonly total: number;
}

/** The options of {@link quantize}. */
export interface QuantizeOptions {
  /** The type to store the weights in. Inputs and outputs keep their dtypes. */
  to: "float16" | "int8" | "int4";
  /**
   * Typical feeds for the model, which make the result more accurate. With them, `"int8"` also runs
   * convolutions on integers.
   */
  calibration?: Iterable<Feeds> | AsyncIterable<Feeds>;
  /** Called for each weight. Return true to leave it as it is. */
  skip?: (name: string, weight: Weight) => boolean;
  /** How many weights share a scale: 16, 32 (the default), 64, 128 or 256. */
  blockSize?: number;
  /** Called repeatedly as the work goes on. */
  onProgress?: (progress: QuantizeProgress) => void;
  /** Cancels the work. */
  signal?: AbortSignal;
}

/** What {@link quantize} changed. */
export interface QuantizeStats {
  /** The size of the original graph's constants and variables. */
  readonly bytesBefore: number;
  /** The size of the quantised graph's constants and variables. */
  readonly bytesAfter: number;
  /** The weights that were left as they are, each with the reason. */
  readonly skipped: readonly { readonly name: string; readonly reason: string }[];
  /**
   * The relative error of each float output on the first calibration feeds: its RMS error divided
   * by its RMS. It is present only after calibration.
   */
  readonly errors?: Readonly<Record<string, number>>;
}

/** What {@link quantize} resolves to. */
export interface QuantizeResult {
  /** The quantised graph. */
  readonly graph: Graph;
  /** Its size and its error, compared with the original. */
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
 * Makes a model smaller by storing its weights in float16, int8 or int4. It returns a new graph,
 * and leaves the original unchanged. The work runs on the CPU, and yields to the event loop as it
 * goes.
 *
 * @example
 * ```ts
 * const { graph, stats } = await quantize(await loadOnnx("model.onnx"), { to: "int8" });
 * console.log(`${stats.bytesBefore} bytes became ${stats.bytesAfter}`);
 * const bytes = await graph.toOnnx();
 * ```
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
