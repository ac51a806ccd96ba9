// What the microkernels of matrix products and convolutions do with their sums.
#pragma once

#include <cstddef>
#include <limits>

namespace heddle::cpu {

/// Rows of adjacent columns, each of which gets `clamp(sum + bias + residual, low, high)`. The
/// result may not overlap anything that is read. Strides are in elements.
struct Destination {
  /// The same, from a later row and column.
  Destination from(size_t row, size_t column) const {
    Destination moved = *this;
    moved.result += row * resultStride + column;
    if (bias != nullptr) moved.bias += column;
    if (residual != nullptr) moved.residual += row * residualStride + column;
    return moved;
  }

  bool clamps() const { return low != -kUnbounded || high != kUnbounded; }

  static constexpr float kUnbounded = std::numeric_limits<float>::infinity();

  float* result = nullptr;
  size_t resultStride = 0;
  /// One element for each column, or null.
  const float* bias = nullptr;
  /// Rows like the result's, or null.
  const float* residual = nullptr;
  size_t residualStride = 0;
  float low = -kUnbounded;
  float high = kUnbounded;
};

}  // namespace heddle::cpu
