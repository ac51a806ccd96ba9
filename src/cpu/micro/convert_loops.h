// Loops for the conversions between dtypes that are common, or that others pass through.
#pragma once

#include <cstddef>

#include "base/dtype.h"

namespace heddle::cpu {

/// The result may be the very memory of the source if their widths are the same.
using ConvertLoop = void (*)(const void* source, void* result, size_t count);

/// Null for most pairs; cpu/common/convert.h serves them all.
ConvertLoop findConvertLoop(DType from, DType to);

}  // namespace heddle::cpu
