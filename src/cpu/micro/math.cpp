#include "cpu/micro/math.h"

namespace heddle::cpu::simd {

const uint32_t kOpaqueZero = 0;

}  // namespace heddle::cpu::simd
