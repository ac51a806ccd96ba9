// Converting runs of elements between any two numeric dtypes, as Cast does.
#pragma once

#include <cstddef>

#include "base/dtype.h"

namespace heddle::cpu {

/// Floats round to the nearest, and overflow to infinity or NaN. A float becomes an integer by
/// truncation, NaN becoming zero; int32 and int64 saturate. Integers wrap. The result may be the
/// very memory of the source if their widths are the same.
void convert(DType from, const void* source, DType to, void* result, size_t count);

/// The bytes that `count` elements fill. Where they end inside a byte, that one is left out.
inline size_t byteOffset(DType dtype, size_t count) {
  return static_cast<size_t>(static_cast<uint64_t>(count) * bitsOf(dtype) / 8);
}

}  // namespace heddle::cpu
