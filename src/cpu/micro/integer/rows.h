// The layout in which packRows leaves the left operand of an integer product for the microkernels.
#pragma once

#include "cpu/micro/integer/gemm.h"
#include "cpu/micro/integer/simd.h"

namespace heddle::cpu {

/// A group of rows. Each of its steps follows as a vector of uint8, and then as what the dot needs:
///   None        two vectors of int16, less the zero points
///   Signed      a vector of int8, which is 128 less
///   Saturating  nothing; in its place stand the lengths of the runs, a byte each
struct RowGroup {
  static uint64_t bytesFor(size_t steps) {
    return sizeof(RowGroup) + uint64_t{steps} * 3 * kStepBytes;
  }

  static RowGroup& at(std::byte* packed, size_t row, size_t steps) {
    const size_t offset = row / kGroupRows * static_cast<size_t>(bytesFor(steps));
    return *reinterpret_cast<RowGroup*>(packed + offset);
  }

  uint8_t* bytes() { return reinterpret_cast<uint8_t*>(this + 1); }
  uint8_t* prepared(size_t steps) { return bytes() + steps * kStepBytes; }

  /// As uint8.
  simd::U32x4 zeroPoints;
  /// Of each row less its zero point. They are found only if the weights have zero points.
  simd::U32x4 sums;
};

}  // namespace heddle::cpu
