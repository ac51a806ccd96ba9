// Packs the right operand of integer products into one tensor, which plans can share.
#pragma once

#include "base/tensor.h"
#include "cpu/micro/integer/gemm.h"

namespace heddle::cpu {

/// Consecutive matrices of one size.
struct ByteMatrices {
  /// From the first column of one packed matrix to that of the next.
  size_t paddedColumns() const {
    return (columns + kColumnsAtOnce - 1) / kColumnsAtOnce * kColumnsAtOnce;
  }

  size_t count = 0;
  size_t depth = 0;
  size_t columns = 0;
  /// If not zero, a matrix is a convolution's [columns, channels, taps], and is packed tap by tap.
  size_t taps = 0;
};

/// What packing makes of a weight, and so of its zero point: uint8 moves down by 128.
constexpr int32_t asPacked(uint8_t byte, bool isSigned) {
  return isSigned ? static_cast<int8_t>(byte) : byte - 128;
}

/// The matrices side by side, for `dot` or, if they do not suit it, for ByteDot::None.
Tensor packIntegerWeights(const Tensor& weights, const ByteMatrices& matrices, ByteDot dot);

/// A view of that, without zero points.
IntegerPanels integerPanelsOf(const Tensor& packed);

}  // namespace heddle::cpu
