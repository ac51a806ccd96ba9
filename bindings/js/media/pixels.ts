// Gets the bytes of an image, decoding it if need be.

import { checkInteger, messageOf, refuse, show, tagOf } from "../base/check.js";
import { HeddleError } from "../base/error.js";

/** Decoded pixels, row by row from the top left, such as an `ImageData` or sharp's raw output. */
export interface Pixels {
  /** 1, 2, 3 or 4 bytes for each pixel: grey, grey and alpha, RGB, or RGBA. */
  data: Uint8Array | Uint8ClampedArray;
  width: number;
  height: number;
}

/** Decoded pixels, or in a browser a `Blob`, `File`, `<img>`, `<video>`, canvas, `ImageBitmap` or `VideoFrame`. */
export type ImageSource =
  | Pixels
  | (typeof globalThis extends { createImageBitmap(image: infer T, ...rest: never[]): unknown }
      ? T
      : never);

const SOURCE = "fromImage: the source";

function checkPixels({ data, width, height }: Pixels): Pixels {
  if (!/^Uint8(Clamped)?Array$/.test(tagOf(data))) {
    refuse(`${SOURCE}'s data`, "a Uint8Array or a Uint8ClampedArray", data);
  }
  checkInteger(`${SOURCE}'s width`, width, 1);
  checkInteger(`${SOURCE}'s height`, height, 1);
  if ([1, 2, 3, 4].includes(data.length / (width * height))) return { data, width, height };
  const message = `fromImage: ${data.length} bytes are not ${width} × ${height} pixels of 1 to 4 bytes each`;
  throw new HeddleError("shape-mismatch", message);
}

async function decode(source: ImageBitmapSource): Promise<ImageBitmap> {
  try {
    // Pillow leaves colour profiles unapplied too. Both turn a photo upright by its EXIF tag.
    const options = { colorSpaceConversion: "none", premultiplyAlpha: "none" } as const;
    // An <img> that is still loading would be refused.
    if ("decode" in source && !(source as HTMLImageElement).complete) await source.decode();
    return await createImageBitmap(source, options);
  } catch (cause) {
    if (cause instanceof TypeError) refuse(SOURCE, "an image or { data, width, height }", source);
    const message = `fromImage: could not decode ${show(source)} as an image: ${messageOf(cause)}`;
    throw new HeddleError("invalid-argument", message, { cause });
  }
}

function draw(bitmap: ImageBitmap): Pixels {
  const { width, height } = bitmap;
  const canvas = new OffscreenCanvas(width, height);
  try {
    const context = canvas.getContext("2d", { willReadFrequently: true })!;
    context.drawImage(bitmap, 0, 0);
    return context.getImageData(0, 0, width, height);
  } catch (cause) {
    const message = `fromImage: could not read the image's pixels: ${messageOf(cause)}`;
    throw new HeddleError("invalid-argument", message, { cause });
  } finally {
    // This frees its memory now.
    canvas.width = 0;
  }
}

/** The pixels of any source, checked. */
export async function pixelsOf(source: ImageSource): Promise<Pixels> {
  if (typeof source !== "object" || source === null) {
    refuse(SOURCE, "an image, such as a Blob, or { data, width, height }", source);
  }
  if ("data" in source) return checkPixels(source);
  if (typeof createImageBitmap !== "function" || typeof OffscreenCanvas !== "function") {
    const message = `fromImage: this host cannot decode ${show(source)}: pass { data, width, height }`;
    throw new HeddleError("unsupported", message);
  }
  const bitmap = await decode(source);
  try {
    return draw(bitmap);
  } finally {
    bitmap.close();
  }
}
