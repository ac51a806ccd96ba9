// Gets the bytes of an image, decoding it if need be.

import { checkInteger, refuse, tagOf } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { decodeImage } from "./decode.js";

/** Decoded pixels, row by row from the top left, as in an `ImageData`. */
export interface Pixels {
  /** 1, 2, 3 or 4 bytes for each pixel: grey, grey and alpha, RGB, or RGBA. */
  data: Uint8Array | Uint8ClampedArray;
  /** The number of pixels in a row. */
  width: number;
  /** The number of rows. */
  height: number;
}

/** Decoded pixels, or in a browser a `Blob`, `File`, `<img>`, `<video>`, canvas, `ImageBitmap` or `VideoFrame`. */
export type ImageSource =
  | Pixels
  | (typeof globalThis extends { createImageBitmap(image: infer T, ...rest: never[]): unknown }
      ? T
      : never);

const SOURCE = "fromImage: the source";

/** A copy, since the caller may fill its buffer with the next frame before this one is converted. */
function checkPixels({ data, width, height }: Pixels): Pixels {
  if (!/^Uint8(Clamped)?Array$/.test(tagOf(data))) {
    refuse(`${SOURCE}'s data`, "a Uint8Array or a Uint8ClampedArray", data);
  }
  checkInteger(`${SOURCE}'s width`, width, 1);
  checkInteger(`${SOURCE}'s height`, height, 1);
  if ([1, 2, 3, 4].includes(data.length / (width * height))) {
    return { data: new Uint8Array(data), width, height };
  }
  const message = `fromImage: ${data.length} bytes are not ${width} × ${height} pixels of 1 to 4 bytes each`;
  throw new HeddleError("shape-mismatch", message);
}

/** The pixels of any source, checked. */
export async function pixelsOf(source: ImageSource): Promise<Pixels> {
  if (typeof source !== "object" || source === null) {
    refuse(SOURCE, "an image, such as a Blob, or { data, width, height }", source);
  }
  return "data" in source ? checkPixels(source) : decodeImage(source);
}
