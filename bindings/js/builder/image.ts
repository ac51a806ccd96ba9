// Convolutions, pools and resampling. ONNX's operators are channels-first, so other layouts get
// transposes, which the compiler cancels against its own.

import { checkArray, checkChoice, refuse, show } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { tensor } from "../tensor/tensor.js";
import { activate } from "./activation.js";
import type { Draft } from "./draft.js";
import { extentVector, sizeOfAxis } from "./extents.js";
import { MatrixMethods } from "./matrix.js";
import type {
  Conv2dOptions,
  ConvTranspose2dOptions,
  Extent,
  ImageLayout,
  Pool2dOptions,
  Resample2dOptions,
  WindowOptions,
} from "./options.js";
import type { Operand, Value } from "./value.js";

const WINDOW = ["padding", "strides", "dilations"] as const;
const CONVOLUTION = [
  ...WINDOW,
  "groups",
  "inputLayout",
  "filterLayout",
  "bias",
  "activation",
] as const;
const POOL = [
  ...WINDOW,
  "windowDimensions",
  "layout",
  "outputShapeRounding",
  "outputSizes",
] as const;

/** Transposes between two layouts, each spelt with a letter for every axis. */
function relayout(draft: Draft, x: Value, from: string, to: string): Value {
  if (x.dims) draft.shapeOf(x, 4);
  return draft.transpose(
    x,
    Array.from(to, (axis) => from.indexOf(axis)),
  );
}

/** Applies an operator on channels-first images to an image in any layout. */
export function channelsFirst(
  draft: Draft,
  x: Operand,
  layout: ImageLayout | undefined,
  apply: (image: Value) => Value,
): Value {
  const given = checkChoice(draft.argument("the layout"), layout ?? "nchw", ["nchw", "nhwc"]);
  return relayout(draft, apply(relayout(draft, draft.value(x), given, "nchw")), "nchw", given);
}

/** A filter in the first of `layouts`, which is ONNX's. */
function filterOf(
  draft: Draft,
  filter: Operand,
  layout: string | undefined,
  layouts: string[],
): Value {
  const given = checkChoice(draft.argument("filterLayout"), layout ?? layouts[0]!, layouts);
  return relayout(draft, draft.value(filter), given, layouts[0]!);
}

function windowAttributes(draft: Draft, options: WindowOptions) {
  const { padding = [0, 0, 0, 0], strides = [1, 1], dilations = [1, 1] } = options;
  const [top, bottom, left, right] = checkArray(draft.argument("padding"), padding, 4);
  return {
    pads: [top!, left!, bottom!, right!],
    strides: checkArray(draft.argument("strides"), strides, 2),
    dilations: checkArray(draft.argument("dilations"), dilations, 2),
  };
}

/** The height and width of an image or a filter, which `option` needs to know. */
function planeOf(draft: Draft, x: Value, option: string): number[] {
  const plane = draft.shapeOf(x, 4).slice(2);
  if (plane.every((size) => typeof size === "number")) return plane;
  throw new HeddleError(
    "unsupported",
    draft.argument(`${option} needs a fixed height and width, not ${show(plane)}`),
  );
}

/** Along one axis: the elements that a window spans, less the padding on both sides. */
function netSpan(
  window: ReturnType<typeof windowAttributes>,
  kernel: readonly number[],
  axis: number,
): number {
  const { pads, dilations } = window;
  return (kernel[axis]! - 1) * dilations[axis]! + 1 - pads[axis]! - pads[axis + 2]!;
}

/**
 * When it rounds up, ONNX drops a last window that would start past the input's end. WebNN keeps
 * that window, whose result is zero since it holds no element.
 */
function appendEmptyWindows(
  draft: Draft,
  image: Value,
  pooled: Value,
  window: ReturnType<typeof windowAttributes>,
  kernel: readonly number[],
): Value {
  const missing = window.strides.map((stride, axis): Extent => {
    const span = netSpan(window, kernel, axis);
    if (stride <= span + window.pads[axis]!) return 0;
    // WebNN has ceil((size - span) / stride) + 1 windows, which is (size + extra) / stride.
    const extra = 2 * stride - 1 - span;
    const size = sizeOfAxis(draft, image, axis + 2);
    const found = sizeOfAxis(draft, pooled, axis + 2);
    if (typeof size === "number") return Math.floor((size + extra) / stride) - (found as number);
    const wanted = draft.helper("Div", [draft.helper("Add", [size as Value, extra]), stride]);
    return draft.helper("Sub", [wanted, found as Value]);
  });
  if (missing.every((count) => count === 0)) return pooled;
  const pads = extentVector(draft, "pads", [0, 0, ...missing]);
  return draft.helper("Pad", [pooled, pads, null, draft.ints("axes", [2, 3])]);
}

function pool(draft: Draft, op: string, x: Operand, options: Pool2dOptions): Value {
  const apply = (image: Value) => {
    const { windowDimensions, outputShapeRounding = "floor", outputSizes } = options;
    if (!windowDimensions && !options.padding && !options.dilations && !outputSizes) {
      return draft.op(`Global${op}`, [image]);
    }
    const window = windowAttributes(draft, options);
    const kernel = checkArray(
      draft.argument("windowDimensions"),
      windowDimensions ?? planeOf(draft, image, "a whole-image window"),
      2,
    );
    let roundsUp =
      checkChoice(draft.argument("outputShapeRounding"), outputShapeRounding, ["floor", "ceil"]) ===
      "ceil";
    if (outputSizes) {
      const floors = planeOf(draft, image, "outputSizes").map(
        (size, axis) =>
          Math.floor((size - netSpan(window, kernel, axis)) / window.strides[axis]!) + 1,
      );
      roundsUp = String(floors) !== String(outputSizes);
    }
    const pooled = draft.op(op, [image], { ...window, kernel_shape: kernel, ceil_mode: roundsUp });
    const result = roundsUp ? appendEmptyWindows(draft, image, pooled, window, kernel) : pooled;
    if (outputSizes && String(result.dims?.slice(2)) !== String(outputSizes)) {
      refuse(draft.argument("outputSizes"), "the sizes rounded down, or up", outputSizes);
    }
    return result;
  };
  return draft.method(op, options, POOL, () => channelsFirst(draft, x, options.layout, apply));
}

/** A size times a scale, rounded down. The product is a float32, so that 0.7 of 10 is 7. */
function scaledSize(draft: Draft, size: Extent, scale: number): Extent {
  if (typeof size === "number") return Math.floor(Math.fround(size * Math.fround(scale)));
  // Halves, quarters and so on need only integers, which shape inference can follow.
  if (Number.isInteger(scale * 64)) {
    return draft.helper("Div", [draft.helper("Mul", [size as Value, scale * 64]), 64]);
  }
  return draft.cast(draft.helper("Mul", [draft.cast(size as Value, "float32"), scale]), "int64");
}

/**
 * Resize's operands `scales` and `sizes` for these scales. WebNN rounds each size down first, and
 * then samples by the ratio of the sizes. ONNX samples by the scale itself, which is the same only
 * if nothing was rounded.
 */
function scalingOperands(
  draft: Draft,
  x: Value,
  axes: readonly number[],
  scales: readonly number[],
) {
  if (scales.every(Number.isInteger)) return [tensor(scales)];
  if (!scales.every((scale) => Number.isFinite(scale) && scale > 0)) {
    refuse(draft.argument("scales"), "positive and finite", scales);
  }
  const sizes = axes.map((axis, i) => scaledSize(draft, sizeOfAxis(draft, x, axis), scales[i]!));
  return [null, extentVector(draft, "sizes", sizes)];
}

/** Operators on batches of images. */
export abstract class ImageMethods extends MatrixMethods {
  /**
   * A 2-D convolution. By default the input is `[batch, channels, height, width]`, and the filter
   * is `[outChannels, channels / groups, height, width]`.
   */
  conv2d(x: Operand, filter: Operand, options: Conv2dOptions = {}): Value {
    const { draft } = this;
    const apply = (image: Value) => {
      const weight = filterOf(draft, filter, options.filterLayout, [
        "oihw",
        "hwio",
        "ohwi",
        "ihwo",
      ]);
      const attributes = { ...windowAttributes(draft, options), group: options.groups };
      return activate(
        draft,
        draft.op("Conv", [image, weight, options.bias], attributes),
        options.activation,
      );
    };
    return draft.method("conv2d", options, CONVOLUTION, () =>
      channelsFirst(draft, x, options.inputLayout, apply),
    );
  }

  /**
   * A transposed 2-D convolution. By default the filter is
   * `[channels, outChannels / groups, height, width]`.
   */
  convTranspose2d(x: Operand, filter: Operand, options: ConvTranspose2dOptions = {}): Value {
    const { draft } = this;
    const apply = (image: Value) => {
      const weight = filterOf(draft, filter, options.filterLayout, ["iohw", "hwoi", "ohwi"]);
      const window = windowAttributes(draft, options);
      let { outputPadding } = options;
      // ONNX's own output_shape would choose the padding too, and WebNN keeps what was given.
      if (options.outputSizes) {
        const sizes = checkArray(draft.argument("outputSizes"), options.outputSizes, 2);
        const kernel = planeOf(draft, weight, "outputSizes");
        outputPadding = planeOf(draft, image, "outputSizes").map(
          (size, axis) =>
            sizes[axis]! - (size - 1) * window.strides[axis]! - netSpan(window, kernel, axis),
        );
        if (outputPadding.some((extra, axis) => extra < 0 || extra >= window.strides[axis]!)) {
          refuse(draft.argument("outputSizes"), "less than a stride above the plain sizes", sizes);
        }
      }
      const attributes = { ...window, group: options.groups, output_padding: outputPadding };
      return activate(
        draft,
        draft.op("ConvTranspose", [image, weight, options.bias], attributes),
        options.activation,
      );
    };
    return draft.method(
      "convTranspose2d",
      options,
      [...CONVOLUTION, "outputPadding", "outputSizes"],
      () => channelsFirst(draft, x, options.inputLayout, apply),
    );
  }

  /** The mean of each window. Padding does not count. */
  averagePool2d(x: Operand, options: Pool2dOptions = {}): Value {
    return pool(this.draft, "AveragePool", x, options);
  }

  /** The square root of the sum of squares of each window. */
  l2Pool2d(x: Operand, options: Pool2dOptions = {}): Value {
    return pool(this.draft, "LpPool", x, options);
  }

  /** The greatest element of each window. */
  maxPool2d(x: Operand, options: Pool2dOptions = {}): Value {
    return pool(this.draft, "MaxPool", x, options);
  }

  /** Resizes two axes, sampling at the centres of pixels. */
  resample2d(x: Operand, options: Resample2dOptions = {}): Value {
    const { draft } = this;
    return draft.method("resample2d", options, ["mode", "scales", "sizes", "axes"], () => {
      const { mode = "nearest-neighbor", scales = [1, 1], sizes, axes = [2, 3] } = options;
      const isLinear =
        checkChoice("resample2d: mode", mode, ["nearest-neighbor", "linear"]) === "linear";
      const image = draft.value(x);
      checkArray("resample2d: axes", axes, 2);
      const target = sizes
        ? [null, extentVector(draft, "sizes", checkArray("resample2d: sizes", sizes, 2))]
        : scalingOperands(draft, image, axes, checkArray("resample2d: scales", scales, 2));
      return draft.op("Resize", [image, null, ...target], {
        axes,
        mode: isLinear ? "linear" : "nearest",
      });
    });
  }
}
