// The 128-bit vectors that microkernels are written over. Arithmetic, comparison and `?:` are the
// compiler's own vector operators, which become WebAssembly SIMD or the host's instructions; only
// what differs between instruction sets is spelled out here. Include it only under cpu/micro/,
// the one folder that is compiled for each instruction set.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __wasm_simd128__
#include <wasm_simd128.h>
#endif

namespace heddle::cpu::simd {

using F32x4 = float __attribute__((vector_size(16)));
using I32x4 = int32_t __attribute__((vector_size(16)));
using U32x4 = uint32_t __attribute__((vector_size(16)));

inline constexpr size_t kLanes = 4;

/// Loads and stores need no alignment.
template <class Vector = F32x4>
[[gnu::always_inline]] inline Vector load(const void* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class Vector>
[[gnu::always_inline]] inline void store(void* to, Vector vector) {
  std::memcpy(to, &vector, sizeof vector);
}

[[gnu::always_inline]] inline F32x4 splat(float value) { return F32x4{value, value, value, value}; }

/// The first `count` lanes, where `count` is below kLanes; the others hold `filler`.
[[gnu::always_inline]] inline F32x4 loadPartial(const float* from, size_t count, float filler = 0) {
  F32x4 vector = splat(filler);
  if (count > 0) vector[0] = from[0];
  if (count > 1) vector[1] = from[1];
  if (count > 2) vector[2] = from[2];
  return vector;
}

/// Four elements that lie `step` apart.
[[gnu::always_inline]] inline F32x4 loadApart(const float* from, size_t step) {
  return F32x4{from[0], from[step], from[2 * step], from[3 * step]};
}

[[gnu::always_inline]] inline void storePartial(float* to, F32x4 vector, size_t count) {
  if (count > 0) to[0] = vector[0];
  if (count > 1) to[1] = vector[1];
  if (count > 2) to[2] = vector[2];
}

/// The columns of the matrix whose rows these are.
template <class Vector>
[[gnu::always_inline]] inline std::array<Vector, kLanes> transposed(Vector a, Vector b, Vector c,
                                                                    Vector d) {
  const Vector abLow = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  const Vector abHigh = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  const Vector cdLow = __builtin_shufflevector(c, d, 0, 4, 1, 5);
  const Vector cdHigh = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  return {__builtin_shufflevector(abLow, cdLow, 0, 1, 4, 5),
          __builtin_shufflevector(abLow, cdLow, 2, 3, 6, 7),
          __builtin_shufflevector(abHigh, cdHigh, 0, 1, 4, 5),
          __builtin_shufflevector(abHigh, cdHigh, 2, 3, 6, 7)};
}

/// a * b + c, in one instruction and with one rounding where relaxed SIMD offers that.
[[gnu::always_inline]] inline F32x4 multiplyAdd(F32x4 a, F32x4 b, F32x4 c) {
#ifdef __wasm_relaxed_simd__
  return __builtin_wasm_relaxed_madd_f32x4(a, b, c);
#else
  return a * b + c;
#endif
}

/// One x86 instruction each, where f32x4.min and max take about eight. A NaN in `x` passes on; one
/// in `bound` does not.
[[gnu::always_inline]] inline F32x4 atMost(F32x4 x, F32x4 bound) {
#ifdef __wasm_simd128__
  return __builtin_wasm_pmin_f32x4(x, bound);
#else
  return bound < x ? bound : x;
#endif
}

[[gnu::always_inline]] inline F32x4 atLeast(F32x4 x, F32x4 bound) {
#ifdef __wasm_simd128__
  return __builtin_wasm_pmax_f32x4(x, bound);
#else
  return x < bound ? bound : x;
#endif
}

/// A bit for each lane of a mask, the first in the lowest.
[[gnu::always_inline]] inline unsigned laneBits(I32x4 mask) {
#ifdef __wasm_simd128__
  return wasm_i32x4_bitmask(mask);
#else
  return __builtin_reduce_or(mask & I32x4{1, 2, 4, 8});
#endif
}

/// Packs two masks into one vector, whose lanes are half as wide.
[[gnu::always_inline]] inline I32x4 narrowed(I32x4 first, I32x4 second) {
#ifdef __wasm_simd128__
  return wasm_i8x16_narrow_i16x8(first, second);
#else
  using Bytes = int8_t __attribute__((vector_size(16)));
  return std::bit_cast<I32x4>(__builtin_shufflevector(std::bit_cast<Bytes>(first),
                                                      std::bit_cast<Bytes>(second), 0, 2, 4, 6, 8,
                                                      10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30));
#endif
}

/// As laneBits, for the sixteen lanes of four masks.
[[gnu::always_inline]] inline unsigned laneBits(I32x4 a, I32x4 b, I32x4 c, I32x4 d) {
#ifdef __wasm_simd128__
  return wasm_i8x16_bitmask(narrowed(narrowed(a, b), narrowed(c, d)));
#else
  return laneBits(a) | laneBits(b) << 4 | laneBits(c) << 8 | laneBits(d) << 12;
#endif
}

[[gnu::always_inline]] inline bool anyLane(I32x4 mask) {
#ifdef __wasm_simd128__
  return wasm_v128_any_true(mask);
#else
  return __builtin_reduce_or(mask) != 0;
#endif
}

[[gnu::always_inline]] inline float sumOfLanes(F32x4 x) { return (x[0] + x[1]) + (x[2] + x[3]); }

}  // namespace heddle::cpu::simd
