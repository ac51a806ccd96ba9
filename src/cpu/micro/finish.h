// A Destination's arithmetic, for microkernels that store their sums a vector at a time.
#pragma once

#include "cpu/micro/destination.h"
#include "cpu/micro/simd.h"

namespace heddle::cpu::simd {

[[gnu::always_inline]] inline F32x4 biasAt(const Destination& to, size_t column) {
  return to.bias == nullptr ? F32x4{} : load(to.bias + column);
}

[[gnu::always_inline]] inline F32x4 clamped(F32x4 sums, const Destination& to) {
  return atMost(atLeast(sums, splat(to.low)), splat(to.high));
}

/// Stores sums that include their bias.
[[gnu::always_inline]] inline void finish(F32x4 sums, const Destination& to, size_t row,
                                          size_t column) {
  if (to.residual != nullptr) sums += load(to.residual + row * to.residualStride + column);
  store(to.result + row * to.resultStride + column, clamped(sums, to));
}

/// Stores sums that are in registers, and lack their bias, as the first row.
template <size_t kVectors>
[[gnu::always_inline]] inline void finishVectors(std::array<F32x4, kVectors> sums, Destination to) {
  const auto add = [&](const float* terms) {
    if (terms == nullptr) return;
#pragma unroll
    for (size_t i = 0; i < kVectors; ++i) sums[i] += load(terms + i * kLanes);
  };
  add(to.bias);
  add(to.residual);
#pragma unroll
  for (size_t i = 0; i < kVectors; ++i) store(to.result + i * kLanes, clamped(sums[i], to));
}

/// Stores any number of sums, which lack their bias, as the first row. They may be that row.
[[gnu::noinline]] inline void finishRow(const float* sums, size_t columns, const Destination& to) {
  size_t column = 0;
  for (; column + kLanes <= columns; column += kLanes) {
    finish(load(sums + column) + biasAt(to, column), to, 0, column);
  }
  const size_t rest = columns - column;
  if (rest == 0) return;
  F32x4 sum = loadPartial(sums + column, rest);
  if (to.bias != nullptr) sum += loadPartial(to.bias + column, rest);
  if (to.residual != nullptr) sum += loadPartial(to.residual + column, rest);
  storePartial(to.result + column, clamped(sum, to), rest);
}

}  // namespace heddle::cpu::simd
