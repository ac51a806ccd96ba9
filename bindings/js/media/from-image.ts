// From an image to the tensor that a vision model takes.

import { checkChoice, checkInteger, checkOptions } from "../base/check.js";
import type { GraphBuilder } from "../builder/builder.js";
import { type Tensor, tensor } from "../tensor/tensor.js";
import { runGraph } from "./graphs.js";
import {
  FORMAT_OPTIONS,
  hasChannelsLast,
  IMAGE_DTYPES,
  normalizationOf,
  type PixelFormat,
} from "./pixel-format.js";
import { type ImageSource, pixelsOf } from "./pixels.js";

/** The dtypes that {@link fromImage} can give. */
export type ImageDType = (typeof IMAGE_DTYPES)[number];

/** The options of {@link fromImage}. */
export interface FromImageOptions<D extends ImageDType = ImageDType> extends PixelFormat {
  /** The tensor's width. The default is the image's, scaled as `height` scales it. */
  width?: number;
  /** The tensor's height. The default is the image's, scaled as `width` scales it. */
  height?: number;
  /**
   * What to do with an image of other proportions. `"stretch"`, the default, distorts it. `"cover"`
   * fills the tensor, and crops the image around its centre. `"contain"` centres the whole image
   * between black bars.
   */
  fit?: "stretch" | "cover" | "contain";
  /** The default is `"float32"`. `"uint8"` and `"int32"` hold the pixels themselves, from 0 to 255. */
  dtype?: D;
}

type Size = readonly [height: number, width: number];
type Fit = NonNullable<FromImageOptions["fit"]>;

const OPTIONS = ["width", "height", "fit", ...FORMAT_OPTIONS, "dtype"] as const;

/** Python's `round`, which takes a half to the even side. Sizes and offsets have to match Python's. */
function round(x: number): number {
  return Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x);
}

/** The size of the tensor. A side that is not given keeps the image's proportions. */
function targetOf([height, width]: Size, wanted: FromImageOptions): Size {
  const scale = wanted.width ? wanted.width / width : (wanted.height ?? height) / height;
  const scaled = (side: number) => Math.max(round(side * scale), 1);
  return [wanted.height ?? scaled(height), wanted.width ?? scaled(width)];
}

/** The size that an image is scaled to, before it is cropped or padded to the target. */
function resizedOf([height, width]: Size, target: Size, fit: Fit): Size {
  if (fit === "stretch") return target;
  const [targetHeight, targetWidth] = target;
  // torchvision's Resize rounds down, and Pillow's ImageOps.pad to the nearest.
  const whole = (side: number) => Math.max(fit === "cover" ? Math.floor(side) : round(side), 1);
  const isWider = width * targetHeight > height * targetWidth;
  return isWider === (fit === "cover")
    ? [targetHeight, whole((width * targetHeight) / height)]
    : [whole((height * targetWidth) / width), targetWidth];
}

/** All that the graph of a conversion depends on. */
interface Conversion {
  channels: number;
  resized: Size;
  target: Size;
  channelsLast: boolean;
  normalization: ReturnType<typeof normalizationOf>;
  dtype: ImageDType;
}

const int64 = (values: readonly number[]) => tensor(values, [values.length], "int64");

function defineConversion(b: GraphBuilder, conversion: Conversion) {
  const { channels, resized, target, channelsLast, normalization, dtype } = conversion;
  const pixels = b.input("pixels", { dtype: "uint8", shape: [1, "height", "width", channels] });
  // With these attributes, Resize has the filter of Pillow's BILINEAR.
  const bilinear = { mode: "linear", antialias: 1, exclude_outside: 1, axes: [1, 2] };
  const [scaled] = b.op("Resize", [pixels, null, null, int64(resized)], bilinear);

  // A negative margin crops.
  const margins = target.map((side, axis) => side - resized[axis]!);
  const before = margins.map((margin) => round(margin / 2));
  const after = margins.map((margin, axis) => margin - before[axis]!);
  const [framed] = b.op("Pad", [scaled, int64([0, ...before, 0, 0, ...after, 0])]);

  const axis = channelsLast ? 3 : 1;
  const arranged = channelsLast ? framed! : b.transpose(framed!, { permutation: [0, 3, 1, 2] });
  const rgb = b.gather(arranged, int64(channels < 3 ? [0, 0, 0] : [0, 1, 2]), { axis });
  if (!normalization) return b.cast(rgb, dtype);

  const working = dtype === "float64" ? dtype : "float32";
  const perChannel = (values: number[]) => tensor(values, channelsLast ? [3] : [3, 1, 1], working);
  const centred = b.sub(b.div(b.cast(rgb, working), 255), perChannel(normalization.means));
  return b.cast(b.div(centred, perChannel(normalization.stds)), dtype);
}

/**
 * Turns an image into a batch of one in RGB, of shape `[1, 3, height, width]` by default. Each value is
 * `(pixel / 255 - mean) / std`. It resizes as Pillow's bilinear filter does, turns a photo upright by
 * its EXIF tag, and drops any alpha channel.
 *
 * @example
 * const session = await Session.create("classifier.onnx");
 * const file = await (await fetch("photo.jpg")).blob();
 * const pixel_values = await fromImage(file, {
 *   width: 224,
 *   height: 224,
 *   fit: "cover",
 *   mean: [0.485, 0.456, 0.406],
 *   std: [0.229, 0.224, 0.225],
 * });
 * const { logits } = await session.run({ pixel_values });
 */
export async function fromImage<D extends ImageDType = "float32">(
  source: ImageSource,
  options: FromImageOptions<D> = {},
): Promise<Tensor<NoInfer<D>>> {
  const { fit = "stretch", dtype = "float32" as D } = checkOptions("fromImage", options, OPTIONS);
  for (const side of ["width", "height"] as const) {
    if (options[side] !== undefined) checkInteger(`fromImage: ${side}`, options[side], 1);
  }
  checkChoice("fromImage: fit", fit, ["stretch", "cover", "contain"]);
  checkChoice("fromImage: dtype", dtype, IMAGE_DTYPES);
  const channelsLast = hasChannelsLast("fromImage", options);
  const normalization = normalizationOf("fromImage", options, dtype, 3);

  const { data, width, height } = await pixelsOf(source);
  const channels = data.length / (width * height);
  const target = targetOf([height, width], options);
  const resized =
    options.width && options.height ? resizedOf([height, width], target, fit) : target;
  const conversion = { channels, resized, target, channelsLast, normalization, dtype };
  const feeds = { pixels: tensor(data, [1, height, width, channels]) };
  const image = await runGraph(
    ["image", conversion],
    (b) => defineConversion(b, conversion),
    feeds,
  );
  return image.as(dtype);
}
