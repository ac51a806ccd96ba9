// Linear quantisation. WebNN gives scales the input's rank and reads the block sizes off their
// shape; ONNX wants an axis and a block size.

import { show } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import type { Draft } from "./draft.js";
import { extentVector, range, reshape, sizeOfAxis, unsqueeze } from "./extents.js";
import { NormalizationMethods } from "./normalization.js";
import type { LabelOptions } from "./options.js";
import type { Operand, Value } from "./value.js";

/** Repeats each element along the axes before `axis` and after it, until they are those of `x`. */
function spread(draft: Draft, parameter: Value, x: Value, axis: number): Value {
  const sizes = parameter.dims as number[];
  if (sizes.every((size, i) => i === axis || size === x.dims![i])) return parameter;
  const full = sizes.map((size, i) => (i === axis ? size : sizeOfAxis(draft, x, i)));
  const repeats = full.flatMap((size, i) => [1, sizes[i] === 1 ? size : Number(size) / sizes[i]!]);
  const paired = unsqueeze(
    draft,
    parameter,
    sizes.map((_, i) => 2 * i + 1),
  );
  return reshape(
    draft,
    draft.helper("Expand", [paired, extentVector(draft, "the shape", repeats)]),
    full,
  );
}

function quantization(draft: Draft, op: string, x: Value, scale: Value, zeroPoint?: Value): Value {
  const apply = (fit: (parameter: Value) => Value, attributes = {}) =>
    draft.op(op, [x, fit(scale), zeroPoint && fit(zeroPoint)], attributes);
  const sizes = draft.shapeOf(scale);
  // A scalar, or ONNX's own vector for axis 1.
  if (sizes.length === 0 || (sizes.length === 1 && x.dims?.length !== 1))
    return apply((same) => same);

  const shape = draft.shapeOf(x, sizes.length);
  const varying = range(0, sizes.length).filter((axis) => sizes[axis] !== 1);
  const blockSize = (axis: number) =>
    sizes[axis] === shape[axis] ? 1 : Number(shape[axis]) / Number(sizes[axis]);
  if (varying.some((axis) => !Number.isInteger(blockSize(axis)) || blockSize(axis) < 1)) {
    const message = `scales of ${show(sizes)} do not divide ${show(shape)} into blocks`;
    throw new HeddleError("shape-mismatch", draft.argument(message));
  }
  const axis = varying.findLast((candidate) => blockSize(candidate) > 1) ?? varying[0];
  if (axis === undefined) return apply((parameter) => reshape(draft, parameter, []));
  if (varying.length === 1 && blockSize(axis) === 1) {
    return apply((parameter) => reshape(draft, parameter, [-1]), { axis });
  }
  return apply((parameter) => spread(draft, parameter, x, axis), {
    axis,
    block_size: blockSize(axis),
  });
}

/** Linear quantisation. Scales are a scalar, or have the input's rank and divide it into blocks. */
export abstract class QuantizationMethods extends NormalizationMethods {
  /**
   * Computes `round(x / scale) + zeroPoint`, saturated to the zero point's dtype, by default uint8.
   * The scale is a scalar, or has the rank of `x` with an element for each block.
   */
  quantizeLinear(
    x: Operand,
    scale: Operand,
    zeroPoint?: Operand,
    options: LabelOptions = {},
  ): Value {
    const { draft } = this;
    return draft.method("quantizeLinear", options, [], () => {
      const value = draft.value(x);
      const zero = zeroPoint === undefined ? undefined : draft.value(zeroPoint, "uint8");
      return quantization(draft, "QuantizeLinear", value, draft.value(scale, value.dtype), zero);
    });
  }

  /**
   * Computes `(x - zeroPoint) * scale`, in the scale's dtype. The scale is a scalar, or has the
   * rank of `x` with an element for each block.
   */
  dequantizeLinear(
    x: Operand,
    scale: Operand,
    zeroPoint?: Operand,
    options: LabelOptions = {},
  ): Value {
    const { draft } = this;
    return draft.method("dequantizeLinear", options, [], () => {
      const value = draft.value(x);
      const zero = zeroPoint === undefined ? undefined : draft.value(zeroPoint, value.dtype);
      return quantization(draft, "DequantizeLinear", value, draft.value(scale), zero);
    });
  }
}
