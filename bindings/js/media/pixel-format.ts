// How a tensor holds an image: the options that `fromImage` and `toImageData` share.

import { checkChoice, refuse } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import type { DType } from "../tensor/dtype.js";

/** How a tensor holds an image. A float is `(pixel / 255 - mean) / std`, and an integer is the pixel. */
export interface PixelFormat {
  /** `"nchw"`, the default, is `[1, channels, height, width]`. `"nhwc"` has the channels last. */
  layout?: "nchw" | "nhwc";
  /** One number, or one for each channel. The default is 0. ImageNet's is `[0.485, 0.456, 0.406]`. */
  mean?: number | readonly number[];
  /** One number, or one for each channel. The default is 1. ImageNet's is `[0.229, 0.224, 0.225]`. */
  std?: number | readonly number[];
}

/** The keys of {@link PixelFormat}. */
export const FORMAT_OPTIONS = ["layout", "mean", "std"] as const;

/** The dtypes that an image can have. */
export const IMAGE_DTYPES = ["float32", "float16", "float64", "uint8", "int32"] as const;

/** Whether the channels are the last axis. */
export function hasChannelsLast(caller: string, { layout = "nchw" }: PixelFormat): boolean {
  return checkChoice(`${caller}: layout`, layout, ["nchw", "nhwc"]) === "nhwc";
}

function perChannel(what: string, given: number | readonly number[], channels: number): number[] {
  const list = Array.isArray(given) ? [...given] : Array(channels).fill(given);
  if (list.length === channels && list.every(Number.isFinite)) return list;
  return refuse(what, `a number, or an array of ${channels} numbers`, given);
}

/** Each channel's mean and standard deviation; nothing for a dtype that holds pixels as they are. */
export function normalizationOf(
  caller: string,
  { mean, std }: PixelFormat,
  dtype: DType,
  channels: number,
): { means: number[]; stds: number[] } | undefined {
  if (!dtype.startsWith("float")) {
    if (mean === undefined && std === undefined) return undefined;
    const message = `${caller}: ${dtype} holds pixels from 0 to 255, so it takes no mean or std`;
    throw new HeddleError("invalid-argument", message);
  }
  const means = perChannel(`${caller}: mean`, mean ?? 0, channels);
  const stds = perChannel(`${caller}: std`, std ?? 1, channels);
  if (stds.some((each) => each <= 0)) refuse(`${caller}: std`, "above 0", std);
  return { means, stds };
}
