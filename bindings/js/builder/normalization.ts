// Normalisations, and dropout.

import { checkArray, refuse } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { tensor } from "../tensor/tensor.js";
import { type Draft, isNumber } from "./draft.js";
import { filledLike, range, unsqueeze } from "./extents.js";
import { channelsFirst, ImageMethods } from "./image.js";
import type {
  AxisOptions,
  BatchNormOptions,
  ImageLayout,
  LabelOptions,
  NormOptions,
} from "./options.js";
import type { Operand, Value } from "./value.js";

const NORM = ["scale", "bias", "epsilon"] as const;

/** A parameter with an element for each position along `axes`. A number, or `fallback`, fills it. */
function parameter(
  draft: Draft,
  x: Value,
  axes: number[],
  given: Operand | undefined,
  fallback: 0 | 1,
): Operand {
  if (typeof given === "number") return draft.helper("Mul", [filledLike(draft, x, axes, 1), given]);
  return given ?? filledLike(draft, x, axes, fallback);
}

/** The scale and bias of an operator whose channels are axis 1. */
function channelAffine(draft: Draft, x: Value, { scale, bias }: NormOptions): Operand[] {
  return [parameter(draft, x, [1], scale, 1), parameter(draft, x, [1], bias, 0)];
}

/** Applies an operator to `x` with its axes in another order, and puts them back. */
function permuted(draft: Draft, x: Value, order: number[], apply: (x: Value) => Value): Value {
  const inverse = order.map((_, axis) => order.indexOf(axis));
  return draft.transpose(apply(draft.transpose(x, order)), inverse);
}

/** LayerNormalization or RMSNormalization, over the axes from `axis` on. */
function trailingNorm(
  draft: Draft,
  op: string,
  x: Value,
  axis: number,
  options: NormOptions,
): Value {
  const { scale, bias, epsilon } = options;
  const axes =
    typeof scale === "object" ? [] : range(draft.axisOf(x, axis), draft.shapeOf(x).length);
  const operands = [x, parameter(draft, x, axes, scale, 1)];
  if (op === "LayerNormalization" && typeof bias !== "number") {
    return draft.op(op, [...operands, bias], { axis, epsilon });
  }
  const scaled = draft.op(op, operands, { axis, epsilon });
  return bias === undefined ? scaled : draft.helper("Add", [scaled, bias]);
}

/** Spelt out, since a BatchNormalization needs running statistics for freezing to fall back on. */
function normalizeByBatch(draft: Draft, x: Value, options: NormOptions): Value {
  const { scale, bias, epsilon = 1e-5 } = options;
  const spatial = range(draft.axisOf(x, 1) + 1, draft.shapeOf(x).length);
  const meanOf = (values: Value) =>
    draft.helper("ReduceMean", [values, draft.ints("axes", [0, ...spatial])]);
  const perChannel = (given: Operand) =>
    isNumber(given) ? given : unsqueeze(draft, given, [0, ...spatial]);

  const centered = draft.helper("Sub", [x, meanOf(x)]);
  const variance = meanOf(draft.helper("Mul", [centered, centered]));
  const unit = draft.helper("Div", [
    centered,
    draft.helper("Sqrt", [draft.helper("Add", [variance, epsilon])]),
  ]);
  const scaled = scale === undefined ? unit : draft.helper("Mul", [unit, perChannel(scale)]);
  return bias === undefined ? scaled : draft.helper("Add", [scaled, perChannel(bias)]);
}

/** Normalisations, and dropout. */
export abstract class NormalizationMethods extends ImageMethods {
  /** Normalises to mean 0 and variance 1 over the axes from `axis` on; by default, the last. */
  layerNorm(x: Operand, options: NormOptions & AxisOptions = {}): Value {
    const { draft } = this;
    return draft.method("layerNorm", options, [...NORM, "axis"], () =>
      trailingNorm(draft, "LayerNormalization", draft.value(x), options.axis ?? -1, options),
    );
  }

  /** Divides by the root mean square over the axes from `axis` on; by default, the last. */
  rmsNorm(x: Operand, options: NormOptions & AxisOptions = {}): Value {
    const { draft } = this;
    return draft.method("rmsNorm", options, [...NORM, "axis"], () =>
      trailingNorm(draft, "RMSNormalization", draft.value(x), options.axis ?? -1, options),
    );
  }

  /**
   * Like `layerNorm`, but over any `axes`, by default all but the first. The axes of `scale` and
   * `bias` are in the order of `axes`.
   */
  layerNormalization(x: Operand, options: NormOptions & { axes?: readonly number[] } = {}): Value {
    const { draft } = this;
    return draft.method("layerNormalization", options, [...NORM, "axes"], () => {
      const value = draft.value(x);
      const all = range(0, draft.shapeOf(value).length);
      const axes = checkArray(draft.argument("axes"), options.axes ?? all.slice(1)).map((axis) =>
        draft.axisOf(value, axis),
      );
      if (new Set(axes).size < axes.length) refuse(draft.argument("axes"), "distinct", axes);
      if (axes.length === 0) {
        // Each element is its own mean.
        return draft.helper("Add", [draft.helper("Sub", [value, value]), options.bias ?? 0]);
      }
      const order = [...all.filter((axis) => !axes.includes(axis)), ...axes];
      return permuted(draft, value, order, (moved) =>
        trailingNorm(draft, "LayerNormalization", moved, -axes.length, options),
      );
    });
  }

  /**
   * Normalises each channel (axis 1) by `mean` and `variance`. If those are left out, or `training`
   * is true, it uses the batch's own statistics.
   */
  batchNorm(x: Operand, options: BatchNormOptions = {}): Value {
    const { draft } = this;
    return draft.method("batchNorm", options, [...NORM, "mean", "variance", "training"], () => {
      const { mean, variance, epsilon } = options;
      if ((mean === undefined) !== (variance === undefined)) {
        throw new HeddleError(
          "invalid-argument",
          "batchNorm: give both mean and variance, or neither",
        );
      }
      const value = draft.value(x);
      if (mean === undefined) return normalizeByBatch(draft, value, options);
      const isTraining = Boolean(options.training);
      const statistics = channelAffine(draft, value, { scale: variance, bias: mean }).reverse();
      const operands = [value, ...channelAffine(draft, value, options), ...statistics];
      // In training mode, ONNX requires the running statistics as results too.
      return draft.multiOp(
        "BatchNormalization",
        operands,
        { epsilon, training_mode: isTraining },
        isTraining ? 3 : 1,
      )[0]!;
    });
  }

  /** Normalises each position along `axis`, by default 1, by the given statistics. */
  batchNormalization(
    x: Operand,
    mean: Operand,
    variance: Operand,
    options: NormOptions & AxisOptions = {},
  ): Value {
    const { draft } = this;
    return draft.method("batchNormalization", options, [...NORM, "axis"], () => {
      const value = draft.value(x);
      const axis = draft.axisOf(value, options.axis ?? 1);
      const apply = (moved: Value) =>
        draft.op(
          "BatchNormalization",
          [moved, ...channelAffine(draft, moved, options), mean, variance],
          { epsilon: options.epsilon },
        );
      const order = range(0, draft.shapeOf(value).length).filter((other) => other !== axis);
      if (order.length === 0) {
        return draft.helper("Squeeze", [
          apply(unsqueeze(draft, value, [0])),
          draft.ints("axes", [0]),
        ]);
      }
      order.splice(1, 0, axis);
      return permuted(draft, value, order, apply);
    });
  }

  /** Normalises each channel of each image by its own statistics. */
  instanceNormalization(x: Operand, options: NormOptions & { layout?: ImageLayout } = {}): Value {
    const { draft } = this;
    return draft.method("instanceNormalization", options, [...NORM, "layout"], () =>
      channelsFirst(draft, x, options.layout, (image) =>
        draft.op("InstanceNormalization", [image, ...channelAffine(draft, image, options)], {
          epsilon: options.epsilon,
        }),
      ),
    );
  }

  /**
   * Zeros a random share `ratio` of the elements, and scales up the rest to keep the mean. With
   * `training: false`, it returns the elements unchanged.
   */
  dropout(x: Operand, options: LabelOptions & { ratio: number; training?: boolean }): Value {
    const { draft } = this;
    return draft.method("dropout", options, ["ratio", "training"], () => {
      const { ratio, training = true } = options;
      if (!(ratio >= 0 && ratio < 1)) refuse("dropout: ratio", "at least 0 and below 1", ratio);
      return draft.op("Dropout", [x, tensor(ratio), tensor(training, [], "bool")]);
    });
  }
}
