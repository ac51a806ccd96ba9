// What the two kernels of micro/attention.h share.
#pragma once

#include <algorithm>
#include <array>

#include "cpu/micro/attention.h"
#include "cpu/micro/convert_loops.h"
#include "cpu/micro/math.h"

namespace heddle::cpu::simd {

constexpr size_t inFours(size_t count) { return (count + kLanes - 1) / kLanes * kLanes; }

[[gnu::noinline]] inline void capScores(float* scores, size_t count, float cap) {
  for (size_t i = 0; i < count; i += kLanes) store(scores + i, tanh(load(scores + i) / cap) * cap);
}

/// e^x for x <= 0, through a power of two. It is quicker than expOfNonPositive, and the error that
/// it adds grows only as the result comes to matter less: 1e-7 of the result for each unit of x.
[[gnu::always_inline]] inline F32x4 weightOf(F32x4 x) {
  constexpr float kRounder = 0x1.8p23F + 127;
  x = atLeast(x, constant(-88));  // There the exponent field is zero.
  const F32x4 rounded = multiplyAdd(x, constant(0x1.715476p0F), constant(kRounder));
  const F32x4 fraction = multiplyAdd(x, constant(0x1.715476p0F), constant(kRounder) - rounded);
  return fromBits(asBits(rounded) << 23) * polynomial(fraction, 1, 0.693146978F, 0.240222421F,
                                                      0.0555073375F, 0.00967151286F,
                                                      0.00132647271F);
}

/// Rows of keys or values, in float32.
struct FloatRows {
  const float* data;
  size_t stride;
};

/// `count` rows of `size` elements, which lie `stride` apart from element `first` on. They stay
/// where they are, unless they are `halves`: those are widened into `room`.
[[gnu::always_inline]] inline FloatRows floatRows(const void* all, bool halves, size_t first,
                                                  size_t stride, size_t count, size_t size,
                                                  float* room) {
  if (!halves) return {static_cast<const float*>(all) + first, stride};
  widenFloat16Rows(static_cast<const uint16_t*>(all) + first, stride, count, size, room);
  return {room, size};
}

/// The keys of `range` that any of the queries may see.
[[gnu::noinline]] inline KeyRange seenBy(std::span<const Query> queries, KeyRange range) {
  KeyRange seen{range.end, range.first};
  for (const Query& query : queries) {
    seen = {std::min(seen.first, query.firstKey), std::max(seen.end, query.endKey)};
  }
  return {std::max(seen.first, range.first), std::min(seen.end, range.end)};
}

}  // namespace heddle::cpu::simd
