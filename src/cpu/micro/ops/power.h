// Powers of float32 numbers, over contiguous elements.
#pragma once

#include <cstddef>

namespace heddle::cpu {

/// Within 0.51 ulp, and as C's pow for zeros, infinities and NaN. The result may be the very memory
/// of an operand.
void powF32(const float* bases, const float* exponents, float* result, size_t count);

}  // namespace heddle::cpu
