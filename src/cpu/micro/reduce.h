// Microkernels that reduce float32 elements. Short runs are summed in float32 and the runs in
// float64, so the error of a sum does not grow with its length.
#pragma once

#include <cstddef>
#include <cstdint>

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
using ReduceFloats = void (*)(const ReduceBlock& block, double* accumulators);

/// Null for a reduction that has no microkernel.
ReduceFloats floatReducer(Reduction reduction);

}  // namespace heddle::cpu
