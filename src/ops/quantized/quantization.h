// What the definitions of quantised operators share.
#pragma once

#include "graph/expressions.h"

namespace heddle::ops {

/// The `accuracy_level` that lets MatMulNBits round each block of activations to 8 bits.
inline constexpr int64_t kInt8AccuracyLevel = 4;

/// Demands the shape of one parameter for each block of `blockSize` elements along `axis`.
void expectBlocks(OpCall& call, const Dims& parameters, const Dims& data, size_t axis,
                  int64_t blockSize);

/// These check the zero points of the first two operands, at `first` and after it. A matrix product
/// has at most one for each row and each column; a convolution one, and at most one for each
/// filter.
void expectMatMulZeroPoints(OpCall& call, size_t first);
void expectConvZeroPoints(OpCall& call, size_t first);

/// The first `count` values of each row, a byte each. A byte holds `perByte`, the first lowest.
Value unpackBytes(Value bytes, int64_t perByte, Extent count);

/// An omitted zero point is zero, of `dtype`.
Value quantize(Value x, Value scale, Value zeroPoint, DType dtype);

}  // namespace heddle::ops
