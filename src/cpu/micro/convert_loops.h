// Loops for the conversions between dtypes that are common, or that others pass through.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/dtype.h"

namespace heddle::cpu {

/// The result may be the very memory of the source if their widths are the same.
using ConvertLoop = void (*)(const void* source, void* result, size_t count);

/// Null for most pairs; cpu/common/convert.h serves them all.
ConvertLoop findConvertLoop(DType from, DType to);

/// Widens `count` rows of `size` elements that lie `stride` apart, into consecutive rows. It is
/// over twice as fast as the general loop, unless many numbers are zero, subnormal or not finite.
void widenFloat16Rows(const uint16_t* rows, size_t stride, size_t count, size_t size,
                      float* result);

}  // namespace heddle::cpu
