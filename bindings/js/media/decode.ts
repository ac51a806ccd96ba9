// Has the browser decode an image, and reads the same bytes from it that Pillow would.

import { messageOf, refuse, show, tagOf } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { withoutColorProfile } from "./color-profile.js";

const STRIP_ROWS = 128;

const isImageElement = (source: unknown): source is HTMLImageElement =>
  tagOf(source) === "HTMLImageElement";

async function bitmapOf(source: ImageBitmapSource): Promise<ImageBitmap> {
  // An <img> that is still loading would be refused.
  if (isImageElement(source) && !source.complete) await source.decode();
  const plain = source instanceof Blob ? await withoutColorProfile(source) : source;
  return createImageBitmap(plain, { colorSpaceConversion: "none", premultiplyAlpha: "none" });
}

/** Reads a strip at a time, which is faster than a canvas of a photo's size, and fits every browser's limits. */
function draw(bitmap: ImageBitmap): Uint8Array {
  const { width, height } = bitmap;
  const canvas = new OffscreenCanvas(width, Math.min(height, STRIP_ROWS));
  const context = canvas.getContext("2d", { willReadFrequently: true });
  if (!context) throw new Error(`this browser has no canvas that is ${width} pixels wide`);
  const bytes = new Uint8Array(4 * width * height);
  for (let top = 0; top < height; top += STRIP_ROWS) {
    const rows = Math.min(STRIP_ROWS, height - top);
    context.clearRect(0, 0, width, rows);
    context.drawImage(bitmap, 0, top, width, rows, 0, 0, width, rows);
    bytes.set(context.getImageData(0, 0, width, rows).data, 4 * width * top);
  }
  return bytes;
}

function isOpaque(data: Uint8Array): boolean {
  for (let alpha = 3; alpha < data.length; alpha += 4) if (data[alpha] !== 255) return false;
  return true;
}

/**
 * A canvas stores each colour times its alpha, which loses the colours of transparent pixels. A video
 * frame keeps them, though not in every browser. So this gives its bytes only if they agree with
 * all that the canvas has kept.
 */
async function exactBytes(bitmap: ImageBitmap, drawn: Uint8Array) {
  const frame = new VideoFrame(bitmap, { timestamp: 0 });
  const { format } = frame;
  const bytes = new Uint8Array(drawn.length);
  await frame.copyTo(bytes).finally(() => frame.close());
  for (let i = 0; i < bytes.length; i += 4) {
    if (format === "BGRA") {
      const blue = bytes[i]!;
      bytes[i] = bytes[i + 2]!;
      bytes[i + 2] = blue;
    }
    for (let j = i; j < i + 3; j++) {
      if (Math.abs(bytes[j]! - drawn[j]!) * drawn[i + 3]! > 2 * 255) return undefined;
    }
  }
  return bytes;
}

/** The RGBA pixels of anything that `createImageBitmap` takes. */
export async function decodeImage(source: ImageBitmapSource) {
  if (typeof createImageBitmap !== "function" || typeof OffscreenCanvas !== "function") {
    const message = `fromImage: this host cannot decode ${show(source)}: pass { data, width, height }`;
    throw new HeddleError("unsupported", message);
  }
  let bitmap: ImageBitmap | undefined;
  try {
    bitmap = await bitmapOf(source);
    const drawn = draw(bitmap);
    const exact = isOpaque(drawn) ? undefined : await exactBytes(bitmap, drawn).catch(() => {});
    return { data: exact ?? drawn, width: bitmap.width, height: bitmap.height };
  } catch (cause) {
    if (!bitmap && cause instanceof TypeError) {
      refuse("fromImage: the source", "an image or { data, width, height }", source);
    }
    const message = `fromImage: could not read ${show(source)} as an image: ${messageOf(cause)}`;
    throw new HeddleError("invalid-argument", message, { cause });
  } finally {
    bitmap?.close();
  }
}
