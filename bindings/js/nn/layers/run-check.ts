// Checks that have to wait for a run, because the sizes that they are about are free in a trace.

import type { GraphBuilder } from "../../builder/builder.js";
import type { Value } from "../../builder/value.js";
import type { DType } from "../../tensor/dtype.js";
import { zeros } from "../../tensor/fill.js";

/**
 * A scalar zero, whose computation fails the run if the scalar `isFault` is true. ONNX has no assertion,
 * so this is an index out of range in a node named `complaint`. The caller must use the result.
 */
export function zeroUnless(
  b: GraphBuilder,
  isFault: Value,
  dtype: DType,
  complaint: string,
): Value {
  return b.op(
    "Gather",
    [zeros([1], dtype), b.cast(isFault, "int64")],
    {},
    { label: complaint },
  )[0]!;
}
