// From a tensor to pixels that a canvas can show. This needs no engine.

import { checkChoice, checkOptions, show } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { convertFloats } from "../tensor/convert-floats.js";
import { checkTensor, type Tensor } from "../tensor/tensor.js";
import {
  FORMAT_OPTIONS,
  hasChannelsLast,
  IMAGE_DTYPES,
  normalizationOf,
  type PixelFormat,
} from "./pixel-format.js";

/** An `ImageData`, or in a host that has none an object with its `data`, `width` and `height`. */
export type RgbaImage = typeof globalThis extends { ImageData: { prototype: infer T } }
  ? T
  : { data: Uint8ClampedArray; width: number; height: number };

function sizesOf(shape: readonly number[], channelsLast: boolean) {
  const sizes = shape.length === 4 && shape[0] === 1 ? shape.slice(1) : shape;
  const [channels = 0, height = 0, width = 0] = channelsLast ? [sizes[2], ...sizes] : sizes;
  if (sizes.length === 3 && [1, 3, 4].includes(channels) && height * width > 0) {
    return { channels, height, width };
  }
  const expected = channelsLast ? "[1, height, width, channels]" : "[1, channels, height, width]";
  const message = `toImageData: this layout needs the shape ${expected} with 1, 3 or 4 channels, not ${show(shape)}`;
  throw new HeddleError("shape-mismatch", message);
}

/**
 * Turns a tensor of 1 (grey), 3 (RGB) or 4 (RGBA) channels into an image: the inverse of `fromImage`.
 * Each pixel is `(value * std + mean) * 255`, rounded and clamped. The batch axis may be left out.
 *
 * @example
 * const session = await Session.create("upscaler.onnx");
 * const photo = await (await fetch("photo.jpg")).blob();
 * const { output } = await session.run({ input: await fromImage(photo) });
 * document.querySelector("canvas")?.getContext("2d")?.putImageData(toImageData(output), 0, 0);
 */
export function toImageData(tensor: Tensor, options: PixelFormat = {}): RgbaImage {
  checkOptions("toImageData", options, FORMAT_OPTIONS);
  const source = checkTensor(tensor, "toImageData: the image");
  const dtype = checkChoice("toImageData: the dtype", source.dtype, IMAGE_DTYPES);
  const channelsLast = hasChannelsLast("toImageData", options);
  const { channels, height, width } = sizesOf(source.shape, channelsLast);
  const normalization = normalizationOf("toImageData", options, dtype, channels);
  const widened = dtype === "float16" ? convertFloats(source, "float32", "the image") : source;
  const values = widened.data as ArrayLike<number>;

  const data = new Uint8ClampedArray(4 * width * height).fill(255);
  const [pixelStride, channelStride] = channelsLast ? [channels, 1] : [1, width * height];
  for (let byte = 0; byte < Math.max(channels, 3); byte++) {
    const channel = channels === 1 ? 0 : byte;
    const scale = normalization ? 255 * normalization.stds[channel]! : 1;
    const offset = normalization ? 255 * normalization.means[channel]! : 0;
    let from = channel * channelStride;
    for (let to = byte; to < data.length; to += 4, from += pixelStride) {
      data[to] = values[from]! * scale + offset;
    }
  }
  if (typeof ImageData === "function") return new ImageData(data, width, height);
  return { data, width, height } as RgbaImage;
}
