// Matrix products whose factors are read where they lie: those of rare dtypes, and very narrow
// ones.
#pragma once

#include <cstddef>

#include "base/dtype.h"
#include "cpu/micro/destination.h"

namespace heddle::cpu {

inline constexpr size_t kPlainRows = 4;

/// Up to kPlainRows rows times a matrix. All rows have adjacent elements, and those of the right
/// factor and of the result follow each other.
struct PlainProduct {
  const void* left;
  size_t leftStride;
  const void* right;
  void* result;
  size_t rows;
  size_t depth;
  size_t columns;
};

using PlainMultiplier = void (*)(const PlainProduct&);

/// For float64, or an integer of 32 or 64 bits. Integers wrap. With `fitsInt32`, every element of
/// the result, read as signed, is in the range of int32.
PlainMultiplier plainMultiplierFor(DType dtype, bool fitsInt32);

inline constexpr size_t kNarrowColumns = 4;
inline constexpr size_t kNarrowDepth = 16;

/// A stack of float32 matrices. Strides are in elements.
struct NarrowFactor {
  const float* data;
  size_t matrixStride;
  size_t rowStride;
  size_t columnStride;
};

/// `count` products of at most kNarrowDepth and kNarrowColumns, such as transforms of points or
/// colours. Their results follow each other.
struct NarrowProducts {
  NarrowFactor left;
  NarrowFactor right;
  size_t count;
  size_t rows;
  size_t depth;
  size_t columns;
  /// From one product's residual to the next one's.
  size_t residualStride;
};

void multiplyNarrow(const NarrowProducts& products, const Destination& to);

}  // namespace heddle::cpu
