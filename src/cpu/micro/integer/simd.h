// The integer vectors of the 8-bit microkernels, and the multiplications that they are built on.
#pragma once

#include <algorithm>
#include <array>

#include "cpu/micro/simd.h"

namespace heddle::cpu::simd {

using I8x16 = int8_t __attribute__((vector_size(16)));
using U8x16 = uint8_t __attribute__((vector_size(16)));
using I16x8 = int16_t __attribute__((vector_size(16)));
/// Sums are unsigned, so that they wrap.
using U16x8 = uint16_t __attribute__((vector_size(16)));

template <class To, class From>
[[gnu::always_inline]] inline To as(From vector) {
  return __builtin_bit_cast(To, vector);
}

/// Copies of the Word at `from`, side by side.
template <class Word, class Vector>
[[gnu::always_inline]] inline Vector loadRepeated(const void* from) {
  using Words [[gnu::vector_size(16)]] = Word;
  return as<Vector>(Words{} + load<Word>(from));
}

/// Eight adjacent bytes.
template <class Byte>
[[gnu::always_inline]] inline I16x8 loadWidened(const Byte* from) {
  using Bytes [[gnu::vector_size(8)]] = Byte;
  return __builtin_convertvector(load<Bytes>(from), I16x8);
}

/// Sixteen integers from 0 to 255.
[[gnu::always_inline]] inline U8x16 narrowToBytes(std::array<I32x4, 4> parts) {
#ifdef __wasm_simd128__
  return as<U8x16>(wasm_u8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(parts[0], parts[1]),
                                           wasm_i16x8_narrow_i32x4(parts[2], parts[3])));
#else
  using I32x16 = int32_t __attribute__((vector_size(64)));
  return __builtin_convertvector(__builtin_bit_cast(I32x16, parts), U8x16);
#endif
}

/// The lanes 0, 2, 4, 6 of the two vectors, plus the lanes 1, 3, 5, 7.
[[gnu::always_inline]] inline U32x4 addNeighbours(U32x4 a, U32x4 b) {
  return __builtin_shufflevector(a, b, 0, 2, 4, 6) + __builtin_shufflevector(a, b, 1, 3, 5, 7);
}

/// In each lane, the sum of two adjacent products.
[[gnu::always_inline]] inline U32x4 dotPairs(I16x8 a, I16x8 b) {
#ifdef __wasm_simd128__
  return as<U32x4>(wasm_i32x4_dot_i16x8(as<v128_t>(a), as<v128_t>(b)));
#else
  using I32x8 = int32_t __attribute__((vector_size(32)));
  const I32x8 products = __builtin_convertvector(a, I32x8) * __builtin_convertvector(b, I32x8);
  return addNeighbours(as<U32x4>(__builtin_shufflevector(products, products, 0, 1, 2, 3)),
                       as<U32x4>(__builtin_shufflevector(products, products, 4, 5, 6, 7)));
#endif
}

/// In each lane, the sum of two adjacent elements, which are signed.
[[gnu::always_inline]] inline U32x4 addPairs(U16x8 x) {
#ifdef __wasm_simd128__
  return as<U32x4>(wasm_i32x4_extadd_pairwise_i16x8(as<v128_t>(x)));
#else
  return dotPairs(as<I16x8>(x), I16x8{} + 1);
#endif
}

// What the relaxed dot products make of `bytes` above 127 depends on the processor; see ByteDot.
// The portable forms do what x86 does for the first and what Arm does for the second.
#if defined(__wasm_relaxed_simd__) || !defined(__wasm__)
inline constexpr bool kHasByteDots = true;
#else
inline constexpr bool kHasByteDots = false;
#endif

/// In each lane, the sum of two adjacent products.
[[gnu::always_inline]] inline U16x8 dotBytePairs(U8x16 bytes, I8x16 weights) {
#ifdef __wasm_relaxed_simd__
  return as<U16x8>(wasm_i16x8_relaxed_dot_i8x16_i7x16(as<v128_t>(weights), as<v128_t>(bytes)));
#else
  U16x8 sums{};
  for (int i = 0; i < 16; i += 2) {
    const int sum = bytes[i] * weights[i] + bytes[i + 1] * weights[i + 1];
    sums[i / 2] = static_cast<uint16_t>(std::clamp(sum, INT16_MIN, INT16_MAX));
  }
  return sums;
#endif
}

/// `sums` plus, in each lane, four adjacent products.
[[gnu::always_inline]] inline U32x4 dotByteQuads(U8x16 bytes, I8x16 weights, U32x4 sums) {
#ifdef __wasm_relaxed_simd__
  return as<U32x4>(wasm_i32x4_relaxed_dot_i8x16_i7x16_add(as<v128_t>(weights), as<v128_t>(bytes),
                                                          as<v128_t>(sums)));
#else
  for (int i = 0; i < 16; ++i) sums[i / 4] += static_cast<int8_t>(bytes[i]) * weights[i];
  return sums;
#endif
}

}  // namespace heddle::cpu::simd
