// Vectors of two doubles, with the operations that cpu/micro/simd.h has for floats.
#pragma once

#include "cpu/micro/simd.h"

namespace heddle::cpu::simd {

using F64x2 = double __attribute__((vector_size(16)));

/// Two adjacent floats.
[[gnu::always_inline]] inline F64x2 loadDoubled(const float* from) {
#ifdef __wasm_simd128__
  return wasm_f64x2_promote_low_f32x4(wasm_v128_load64_zero(from));
#else
  return F64x2{from[0], from[1]};
#endif
}

[[gnu::always_inline]] inline void storeAsFloats(float* to, F64x2 vector) {
#ifdef __wasm_simd128__
  wasm_v128_store64_lane(to, wasm_f32x4_demote_f64x2_zero(vector), 0);
#else
  to[0] = static_cast<float>(vector[0]);
  to[1] = static_cast<float>(vector[1]);
#endif
}

/// Storing these is quicker than storing each half.
[[gnu::always_inline]] inline F32x4 asFloats(F64x2 low, F64x2 high) {
#ifdef __wasm_simd128__
  return wasm_i64x2_shuffle(wasm_f32x4_demote_f64x2_zero(low), wasm_f32x4_demote_f64x2_zero(high),
                            0, 2);
#else
  return __builtin_convertvector(__builtin_shufflevector(low, high, 0, 1, 2, 3), F32x4);
#endif
}

[[gnu::always_inline]] inline F64x2 multiplyAdd(F64x2 a, F64x2 b, F64x2 c) {
#ifdef __wasm_relaxed_simd__
  return __builtin_wasm_relaxed_madd_f64x2(a, b, c);
#else
  return a * b + c;
#endif
}

[[gnu::always_inline]] inline F64x2 atMost(F64x2 x, F64x2 bound) {
#ifdef __wasm_simd128__
  return __builtin_wasm_pmin_f64x2(x, bound);
#else
  return bound < x ? bound : x;
#endif
}

[[gnu::always_inline]] inline F64x2 atLeast(F64x2 x, F64x2 bound) {
#ifdef __wasm_simd128__
  return __builtin_wasm_pmax_f64x2(x, bound);
#else
  return x < bound ? bound : x;
#endif
}

}  // namespace heddle::cpu::simd
