// What Resize's shape rule and its kernels must agree on.
#pragma once

#include <cstddef>

#include "graph/attributes.h"

namespace heddle::ops {

/// The positions of Resize's optional operands. An empty one counts as omitted.
enum ResizeOperand : uint8_t { kResizeRoi = 1, kResizeScales, kResizeSizes };

/// The axes that roi, scales and sizes refer to, in their order.
Ints resizeAxes(const Attributes& attributes, size_t rank);

/// Whether `sizes` only bound the result, which is scaled alike along each axis.
bool keepsAspectRatio(const Attributes& attributes);

/// That common scale, for axes of these lengths. An empty axis has no say in it.
double commonScale(const Attributes& attributes, const Ints& lengths, const Ints& sizes);

}  // namespace heddle::ops
