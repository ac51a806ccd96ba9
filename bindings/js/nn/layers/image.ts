// Convolutions and pools, on batches of images that are [batch, channels, height, width].

import { checkFlag, checkInteger, checkOptions, refuse } from "../../base/check.js";
import type { GraphBuilder } from "../../builder/builder.js";
import type { Attributes } from "../../builder/options.js";
import type { Value } from "../../builder/value.js";
import type { Variable } from "../../graph/variable.js";
import { tensor } from "../../tensor/tensor.js";
import { checkPair } from "../check.js";
import { Module } from "../module.js";
import { layerVariable } from "./initial.js";

/** A height and a width, or one number for both. */
export type Size2d = number | readonly [height: number, width: number];

/** The options of {@link Conv2d}. */
export interface Conv2dLayerOptions {
  /** The step of the kernel. The default is 1. */
  stride?: Size2d;
  /**
   * The zeros to add on each side. The default is 0, as is `"valid"`. `"same"` keeps the image's
   * size, and needs a stride of 1.
   */
  padding?: Size2d | "same" | "valid";
  /** The spacing of the kernel's elements. The default is 1. */
  dilation?: Size2d;
  /** The number of groups that the channels are split into. The default is 1. */
  groups?: number;
  /** Whether the layer has a bias. The default is true. */
  bias?: boolean;
}

/** The options of {@link MaxPool2d} and {@link AvgPool2d}. */
export interface PoolOptions {
  /** The step of the window. The default is the window's size. */
  stride?: Size2d;
  /** The padding on each side. The default is 0. */
  padding?: Size2d;
  /** Rounds the output's size up instead of down. The default is false. */
  ceilMode?: boolean;
}

/** ONNX's pads: both beginnings, and then both ends. */
function padsOf(layer: string, padding: Size2d): number[] {
  const pair = checkPair(`${layer}: padding`, padding, 0);
  return [...pair, ...pair];
}

function poolAttributes(layer: string, size: Size2d, options: PoolOptions): Attributes {
  const { stride = size, padding = 0, ceilMode = false } = options;
  const kernel = checkPair(`${layer}: the window's size`, size, 1);
  const pads = padsOf(layer, padding);
  if (kernel.some((length, axis) => 2 * pads[axis]! > length)) {
    refuse(`${layer}: padding`, "at most half the window's size", padding);
  }
  return {
    kernel_shape: kernel,
    strides: checkPair(`${layer}: stride`, stride, 1),
    pads,
    ceil_mode: checkFlag(`${layer}: ceilMode`, ceilMode),
  };
}

/**
 * A 2-D convolution over images of shape `[batch, channels, height, width]`.
 *
 * @example
 * ```ts
 * const conv = new Conv2d(3, 16, 3, { padding: "same" });
 * const y = await conv.run(randn([1, 3, 32, 32])); // shape [1, 16, 32, 32]
 * ```
 */
export class Conv2d extends Module {
  /** The filters, of shape `[outChannels, inChannels / groups, height, width]`. */
  weight: Variable;
  /** The bias, of shape `[outChannels]`, or `null` if the layer has none. */
  bias: Variable | null;
  readonly #attributes: Attributes;

  /** Makes the layer with random weights. */
  constructor(
    inChannels: number,
    outChannels: number,
    kernelSize: Size2d,
    options: Conv2dLayerOptions = {},
  ) {
    super();
    checkOptions("Conv2d", options, ["stride", "padding", "dilation", "groups", "bias"]);
    const { stride = 1, padding = 0, dilation = 1, groups = 1, bias = true } = options;
    const kernel = checkPair("Conv2d: kernelSize", kernelSize, 1);
    const strides = checkPair("Conv2d: stride", stride, 1);
    const dilations = checkPair("Conv2d: dilation", dilation, 1);
    checkInteger("Conv2d: groups", groups, 1);
    for (const channels of [inChannels, outChannels]) {
      if (checkInteger("Conv2d: a number of channels", channels, 1) % groups !== 0) {
        refuse("Conv2d: a number of channels", `a multiple of the ${groups} groups`, channels);
      }
    }

    let pads: number[];
    if (padding === "same") {
      if (Math.max(...strides) > 1) refuse('Conv2d: the stride with "same" padding', "1", stride);
      const halves = kernel.map((size, axis) => ((size - 1) * dilations[axis]!) / 2);
      pads = [...halves.map(Math.floor), ...halves.map(Math.ceil)];
    } else {
      pads = padsOf("Conv2d", padding === "valid" ? 0 : padding);
    }
    this.#attributes = { strides, dilations, pads, group: groups };

    const fanIn = (inChannels / groups) * kernel[0]! * kernel[1]!;
    this.weight = layerVariable([outChannels, inChannels / groups, ...kernel], fanIn);
    this.bias = checkFlag("Conv2d: bias", bias) ? layerVariable([outChannels], fanIn) : null;
  }

  forward(b: GraphBuilder, x: Value): Value {
    return b.op("Conv", [x, this.weight, this.bias], this.#attributes)[0]!;
  }
}

/** Max pooling: takes the greatest element of each window of an image. */
export class MaxPool2d extends Module {
  readonly #attributes: Attributes;

  /** Makes a pool with windows of this size. `dilation` is the spacing of a window's elements. */
  constructor(size: Size2d, options: PoolOptions & { dilation?: Size2d } = {}) {
    super();
    checkOptions("MaxPool2d", options, ["stride", "padding", "ceilMode", "dilation"]);
    const dilations = checkPair("MaxPool2d: dilation", options.dilation ?? 1, 1);
    this.#attributes = { ...poolAttributes("MaxPool2d", size, options), dilations };
  }

  forward(b: GraphBuilder, x: Value): Value {
    return b.op("MaxPool", [x], this.#attributes)[0]!;
  }
}

/** Average pooling: takes the mean of each window of an image. */
export class AvgPool2d extends Module {
  readonly #attributes: Attributes;

  /**
   * Makes a pool with windows of this size. Padding counts as zeros, unless `countIncludePad` is
   * false.
   */
  constructor(size: Size2d, options: PoolOptions & { countIncludePad?: boolean } = {}) {
    super();
    checkOptions("AvgPool2d", options, ["stride", "padding", "ceilMode", "countIncludePad"]);
    const counts = checkFlag("AvgPool2d: countIncludePad", options.countIncludePad ?? true);
    this.#attributes = { ...poolAttributes("AvgPool2d", size, options), count_include_pad: counts };
  }

  forward(b: GraphBuilder, x: Value): Value {
    return b.op("AveragePool", [x], this.#attributes)[0]!;
  }
}

/** The [count, length] matrix whose rows average `count` windows, which cover an axis of `x`. */
function averagingMatrix(b: GraphBuilder, x: Value, axis: number, count: number): Value {
  const length = b.dim(x, axis);
  const positions = b.op("Range", [0, length, 1])[0]!;
  const windows = tensor([...Array(count).keys()], [count, 1], "int64");
  // Window i overlaps position j if i / count < (j + 1) / length, and the other way round.
  const offsets = b.sub(b.mul(positions, count), b.mul(windows, length));
  const inside = b.cast(
    b.logicalAnd(b.greater(offsets, -count), b.lesser(offsets, length)),
    x.dtype,
  );
  return b.div(inside, b.reduceSum(inside, { axes: [1], keepDimensions: true }));
}

/** Average pooling to a fixed output size, whatever the size of the image. */
export class AdaptiveAvgPool2d extends Module {
  readonly #size: readonly number[];

  /** Makes a pool with this output size. A size of 1 is global average pooling. */
  constructor(size: Size2d) {
    super();
    this.#size = checkPair("AdaptiveAvgPool2d: the size", size, 1);
  }

  forward(b: GraphBuilder, x: Value): Value {
    const [height = 1, width = 1] = this.#size;
    if (height === 1 && width === 1) return b.averagePool2d(x);
    const rows = b.matmul(averagingMatrix(b, x, -2, height), x);
    return b.matmul(rows, b.transpose(averagingMatrix(b, x, -1, width)));
  }
}
