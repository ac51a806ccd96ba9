// Between a canvas's interleaved bytes and a tensor's planes.

import { refuse, tagOf } from "../base/check.js";

/** One number for all the channels, or one for each. */
type PerChannel = number | readonly number[];

/**
 * An element is `(byte + bias) / mean`, and a byte is `(element - bias) * mean`. As in
 * onnxruntime-web, one is the inverse of the other only if there is no bias.
 */
interface Norm {
  /** The divisor, for all the channels or for each. The default is 255. */
  mean?: PerChannel;
  /** The offset, for all the channels or for each. The default is 0. */
  bias?: PerChannel;
}

/** The channels of a tensor, in order. The default is "RGB". */
type Format = "RGB" | "RGBA" | "BGR" | "RBG";

/** The options of `Tensor.fromImage`. */
export interface ImageOptions {
  /**
   * With `resizedHeight`, crops an `ImageData` or an `<img>` to this width, or pads it with zeros.
   * As in onnxruntime-web, it does not scale.
   */
  resizedWidth?: number;
  /** The height that goes with `resizedWidth`. */
  resizedHeight?: number;
  /**
   * The tensor's channels, in order. The default is `"RGBA"` for an `<img>`, and otherwise `"RGB"`.
   */
  tensorFormat?: Format;
  /** The order of the tensor's axes. The default is `"NCHW"`. */
  tensorLayout?: "NCHW" | "NHWC";
  /** How a pixel's bytes become elements. */
  norm?: Norm;
}

/** The options of a tensor's `toImageData` and `toDataURL`. */
export interface PixelOptions {
  /** The tensor's channels, in order. The default is `"RGB"`. */
  format?: Format;
  /** The order of the tensor's axes. The default is `"NCHW"`. */
  tensorLayout?: "NCHW" | "NHWC";
  /** How elements become a pixel's bytes. */
  norm?: Norm;
}

/** Calls `visit` with the place of each element in the tensor and in the image, and its norm. */
function forEachElement(
  pixels: number,
  channels: number,
  { format = "RGB", tensorLayout, norm: { mean = 255, bias = 0 } = {} }: PixelOptions,
  visit: (element: number, byte: number, mean: number, bias: number) => void,
): void {
  const [pixelStride, planeStride] = tensorLayout === "NHWC" ? [channels, 1] : [1, pixels];
  for (const [plane, letter] of [...format.slice(0, channels)].entries()) {
    const channel = "RGBA".indexOf(letter);
    const scale = typeof mean === "number" ? mean : (mean[channel] ?? 255);
    const shift = typeof bias === "number" ? bias : (bias[channel] ?? 0);
    for (let i = 0; i < pixels; i++) {
      visit(plane * planeStride + i * pixelStride, 4 * i + channel, scale, shift);
    }
  }
}

type Pixels = Pick<ImageData, "width" | "height" | "data">;

/** What a canvas of this size shows of an image that is drawn at its natural size. */
function draw(image: CanvasImageSource, { width, height }: Omit<Pixels, "data">): Pixels {
  const context = new OffscreenCanvas(width, height).getContext("2d")!;
  context.drawImage(image, 0, 0);
  return context.getImageData(0, 0, width, height);
}

/** The top left of an image, with zeros where the image ends first. */
function crop(image: Pixels, { resizedWidth: width, resizedHeight: height }: ImageOptions): Pixels {
  if (width === undefined || height === undefined) return image;
  const data = new Uint8ClampedArray(4 * width * height);
  const rowBytes = 4 * Math.min(width, image.width);
  for (let row = 0; row < Math.min(height, image.height); row++) {
    const start = 4 * row * image.width;
    data.set(image.data.subarray(start, start + rowBytes), 4 * row * width);
  }
  return { width, height, data };
}

const isImageElement = (image: unknown): image is HTMLImageElement =>
  tagOf(image) === "HTMLImageElement";

async function readPixels(image: ImageBitmapSource | string, options: ImageOptions) {
  if (isImageElement(image)) return crop(draw(image, image), options);
  if (typeof image === "object" && "data" in image) return crop(image, options);
  const source = typeof image === "string" ? await (await fetch(image)).blob() : image;
  const bitmap = await createImageBitmap(source);
  try {
    return draw(bitmap, bitmap);
  } finally {
    bitmap.close();
  }
}

/** The elements and dimensions of an image's tensor. */
export async function planesOf(image: ImageBitmapSource | string, options: ImageOptions = {}) {
  const { tensorFormat: format = isImageElement(image) ? "RGBA" : "RGB" } = options;
  const { width, height, data: bytes } = await readPixels(image, options);
  const channels = format.length;
  const data = new Float32Array(channels * height * width);
  forEachElement(width * height, channels, { ...options, format }, (element, byte, mean, bias) => {
    data[element] = (bytes[byte]! + bias) / mean;
  });
  const sizes = [height, width].toSpliced(options.tensorLayout === "NHWC" ? 2 : 0, 0, channels);
  return { data, dims: [1, ...sizes] };
}

/** The image of a tensor's elements. It is opaque unless the format is "RGBA". */
export function pixelsOf(
  data: ArrayLike<number>,
  dims: readonly number[],
  options: PixelOptions = {},
): ImageData {
  const axis = options.tensorLayout === "NHWC" ? 3 : 1;
  if (dims.length !== 4) refuse("the dims of an image", "four", dims);
  const channels = dims[axis]!;
  if (options.format && channels > 2 && channels !== options.format.length) {
    refuse(`the channels of an image in ${options.format}`, `${options.format.length}`, channels);
  }
  const [, height, width] = dims.toSpliced(axis, 1);
  const image = new ImageData(width!, height!);
  for (let alpha = 3; alpha < image.data.length; alpha += 4) image.data[alpha] = 255;
  forEachElement(width! * height!, channels, options, (element, byte, mean, bias) => {
    image.data[byte] = (data[element]! - bias) * mean;
  });
  return image;
}
