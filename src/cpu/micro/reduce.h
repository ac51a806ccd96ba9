// Microkernels that reduce elements. Short runs of float32 are summed in float32 and the runs in
// float64, so the error of a sum does not grow with its length.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/dtype.h"

namespace heddle::cpu {

enum class Reduction : uint8_t { Sum, Max, Min, Product };

/// Part of a tensor, as `count` series of `length` elements, each for one accumulator. Strides are
/// in elements.
struct ReduceBlock {
  const void* data;
  size_t count;
  size_t seriesStride;
  size_t length;
  size_t elementStride;
};

/// Folds each series into its accumulator. One of the strides is 1. A NaN always prevails.
/// Accumulators are doubles for floats. For integers they are uint64_t, except that those of Max
/// and Min have the elements' own dtype.
using Reducer = void (*)(const ReduceBlock& block, void* accumulators);

/// Null if there is no microkernel. Floats of 32 and 64 bits always have one.
Reducer reducerFor(Reduction reduction, DType dtype);

/// Writes the running sums of adjacent series of float32 to `sums`, which is laid out as the block
/// is. The element stride may wrap around to go backwards. `totals` is room for one row.
void sumDownColumns(const ReduceBlock& block, float* sums, double* totals);

}  // namespace heddle::cpu
