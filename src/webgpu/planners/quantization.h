// Where the scale and the zero point of a quantised element are.
#pragma once

#include "webgpu/launch.h"

namespace heddle::webgpu {

/// Adds `Scaling`, of shaders/library/scaling.wgsl, for a scale to each block of positions along an
/// axis. A `blockSize` of zero means one for each position, which all other axes share.
Dispatch& describeScaling(Dispatch& dispatch, const Shape& shape, size_t axis, int64_t blockSize);

/// Applies DynamicQuantizeLinear to the first operand. The temporary has the bytes, and from the
/// next multiple of 16 on, a word each for the scale and the zero point.
Slot quantizeDynamically(Launch& launch);

}  // namespace heddle::webgpu
