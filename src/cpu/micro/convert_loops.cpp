#include "cpu/micro/convert_loops.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "cpu/micro/integer/simd.h"
#include "cpu/micro/math.h"

namespace heddle::cpu {
namespace {

template <class From, class To>
To converted(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && std::is_signed_v<To>) {
#ifdef __wasm_nontrapping_fptoint__
    if constexpr (sizeof(To) == sizeof(int64_t))
      return __builtin_wasm_trunc_saturate_s_i64_f64(value);
#endif
    constexpr auto kLeast = static_cast<From>(std::numeric_limits<To>::min());
    if (value >= -kLeast) return std::numeric_limits<To>::max();
    return std::isnan(value) ? 0 : static_cast<To>(std::max(value, kLeast));
  } else {
    return static_cast<To>(value);
  }
}

// The half floats are written without branches, so that their loops are vectorised.

float fromFloat16(uint16_t half) {
  const uint32_t magnitude = half & 0x7FFFU;
  // Moves the exponent's bias from 15 to 127, and its largest value from 31 to 255.
  const uint32_t normal = (magnitude << 13) + ((magnitude >= 0x7C00 ? 224U : 112U) << 23);
  const float subnormal = static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F;
  const uint32_t bits = magnitude < 0x400 ? std::bit_cast<uint32_t>(subnormal) : normal;
  return std::bit_cast<float>(bits | (half & 0x8000U) << 16);
}

/// bits >> count, rounded to the nearest and on a tie to even.
uint32_t shiftRounding(uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

uint16_t toFloat16(float value) {
  const float size = std::abs(value);
  const uint32_t normal = shiftRounding(std::bit_cast<uint32_t>(size) - (112U << 23), 13);
  // The last place of 0.5 is the step between subnormal halves, so the addition rounds to one.
  const uint32_t subnormal = std::bit_cast<uint32_t>(size + 0.5F) - std::bit_cast<uint32_t>(0.5F);
  const uint32_t number = size < 0x1p-14F ? subnormal : std::min(normal, 0x7C00U);
  return (std::isnan(value) ? 0x7E00 : number) | (std::bit_cast<uint32_t>(value) >> 16 & 0x8000);
}

float fromBFloat16(uint16_t half) { return std::bit_cast<float>(uint32_t{half} << 16); }

uint16_t toBFloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? (bits >> 16 & 0x8000) | 0x7FC0 : shiftRounding(bits, 16);
}

template <class From, class To, To (*Convert)(From) = converted<From, To>>
void loop(const void* source, void* result, size_t count) {
#pragma clang loop vectorize(assume_safety) interleave(disable) unroll(disable)
  for (size_t i = 0; i < count; ++i) {
    static_cast<To*>(result)[i] = Convert(static_cast<const From*>(source)[i]);
  }
}

/// WebAssembly's saturating conversions are exactly what Cast wants.
void floatsToInts(const void* source, void* result, size_t count) {
  const auto* from = static_cast<const float*>(source);
  auto* to = static_cast<int32_t*>(result);
  size_t i = 0;
#ifdef __wasm_simd128__
  for (; i + simd::kLanes <= count; i += simd::kLanes) {
    simd::store(to + i, wasm_i32x4_trunc_sat_f32x4(simd::load(from + i)));
  }
#endif
#pragma clang loop vectorize(disable) unroll(disable)
  for (; i < count; ++i) to[i] = converted<float, int32_t>(from[i]);
}

/// Narrows elements of 32 bits to bytes, 16 at a time.
template <class From, class To>
void narrowWords(const void* source, void* result, size_t count) {
  using Words [[gnu::vector_size(16)]] = From;
  const auto* from = static_cast<const From*>(source);
  auto* to = static_cast<To*>(result);
  size_t i = 0;
  const auto part = [&](size_t vector) -> simd::I32x4 {
    const auto words = simd::load<Words>(from + i + vector * simd::kLanes);
    if constexpr (std::is_same_v<To, bool>) {
      return -(words != 0);
    } else {
      return words & 0xFF;
    }
  };
  for (; i + 16 <= count; i += 16) {
    simd::store(to + i, simd::narrowToBytes({part(0), part(1), part(2), part(3)}));
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (; i < count; ++i) to[i] = static_cast<To>(from[i]);
}

/// Every bool that is fed passes through here.
void settleBools(const void* source, void* result, size_t count) {
#pragma clang loop vectorize(assume_safety) interleave_count(4) unroll(disable)
  for (size_t i = 0; i < count; ++i) {
    static_cast<uint8_t*>(result)[i] = simd::truthOf(static_cast<const uint8_t*>(source)[i]);
  }
}

/// Spreads packed integers out to a byte each. Byte is int8_t to extend their signs.
template <class Byte, int Bits>
void unpack(const void* source, void* result, size_t count) {
  constexpr size_t kPerByte = 8 / Bits;
  const auto element = [&](size_t byte, size_t position) {
    const uint8_t packed = static_cast<const uint8_t*>(source)[byte];
    static_cast<Byte*>(result)[byte * kPerByte + position] =
        static_cast<Byte>(static_cast<Byte>(packed << (8 - Bits - position * Bits)) >> (8 - Bits));
  };
  for (size_t byte = 0; byte < count / kPerByte; ++byte) {
    for (size_t position = 0; position < kPerByte; ++position) element(byte, position);
  }
  for (size_t position = 0; position < count % kPerByte; ++position) {
    element(count / kPerByte, position);
  }
}

struct Conversion {
  DType from;
  DType to;
  ConvertLoop loop;
};

template <class From, class To>
constexpr Conversion kPlain = {kDTypeOf<From>, kDTypeOf<To>, loop<From, To>};

constexpr Conversion kConversions[] = {
    {DType::Float16, DType::Float32, loop<uint16_t, float, fromFloat16>},
    {DType::Float32, DType::Float16, loop<float, uint16_t, toFloat16>},
    {DType::BFloat16, DType::Float32, loop<uint16_t, float, fromBFloat16>},
    {DType::Float32, DType::BFloat16, loop<float, uint16_t, toBFloat16>},
    kPlain<float, double>,
    {DType::Float32, DType::Int32, floatsToInts},
    kPlain<float, int64_t>,
    {DType::Float32, DType::Bool, narrowWords<float, bool>},
    kPlain<double, float>,
    kPlain<double, int32_t>,
    kPlain<double, int64_t>,
    kPlain<uint8_t, float>,
    kPlain<uint8_t, int32_t>,
    {DType::Uint8, DType::Bool, settleBools},
    kPlain<uint8_t, int64_t>,
    kPlain<int8_t, float>,
    kPlain<int8_t, int32_t>,
    kPlain<uint16_t, int32_t>,
    kPlain<int16_t, int32_t>,
    kPlain<int16_t, float>,
    kPlain<int32_t, float>,
    kPlain<int32_t, double>,
    kPlain<int32_t, int64_t>,
    {DType::Int32, DType::Uint8, narrowWords<int32_t, uint8_t>},
    {DType::Int32, DType::Bool, narrowWords<int32_t, bool>},
    kPlain<int32_t, uint16_t>,
    kPlain<uint32_t, int64_t>,
    kPlain<int64_t, float>,
    kPlain<int64_t, double>,
    kPlain<int64_t, uint32_t>,
    kPlain<int64_t, bool>,
    kPlain<uint64_t, float>,
    {DType::Int32, DType::Int8, narrowWords<int32_t, uint8_t>},
    {DType::Int32, DType::Int16, loop<int32_t, uint16_t>},
    {DType::Int64, DType::Int32, loop<int64_t, uint32_t>},
    {DType::Bool, DType::Uint8, settleBools},
    {DType::Uint4, DType::Uint8, unpack<uint8_t, 4>},
    {DType::Int4, DType::Int8, unpack<int8_t, 4>},
    {DType::Uint2, DType::Uint8, unpack<uint8_t, 2>},
    {DType::Int2, DType::Int8, unpack<int8_t, 2>},
};

constexpr size_t kDTypeCodes = static_cast<size_t>(DType::Int2) + 1;

/// For each pair of dtypes, one more than its position in kConversions, or else 0.
constexpr auto kConversionNumbers = [] {
  std::array<std::array<uint8_t, kDTypeCodes>, kDTypeCodes> numbers{};
  uint8_t number = 0;
  for (const auto& [from, to, loop] : kConversions) {
    numbers[static_cast<size_t>(from)][static_cast<size_t>(to)] = ++number;
  }
  return numbers;
}();

}  // namespace

ConvertLoop findConvertLoop(DType from, DType to) {
  const size_t number = kConversionNumbers[static_cast<size_t>(from)][static_cast<size_t>(to)];
  return number == 0 ? nullptr : kConversions[number - 1].loop;
}

void widenFloat16Rows(const uint16_t* rows, size_t stride, size_t count, size_t size,
                      float* result) {
  using U16x8 = uint16_t __attribute__((vector_size(16)));
  using I16x8 = int16_t __attribute__((vector_size(16)));
  const auto splat = [](uint16_t bits) {
    return U16x8{} + static_cast<uint16_t>(bits ^ simd::kOpaqueZero);
  };
  const U16x8 exponentOne = splat(0x0400);
  const U16x8 upperExponentBits = splat(0x7800);
  const U16x8 signAndMagnitude = splat(0x8FFF);
  const U16x8 moreBias = splat(112 << 7);
  for (; count > 0; --count, rows += stride, result += size) {
    // Adding one to the least or the greatest exponent clears its upper bits.
    U16x8 least = upperExponentBits;
    size_t done = 0;
#pragma clang loop unroll_count(2)
    for (; done + 8 <= size; done += 8) {
      const auto halves = simd::load<U16x8>(rows + done);
      least = __builtin_elementwise_min(least, (halves + exponentOne) & upperExponentBits);
      const U16x8 low = halves << 13;
      const U16x8 high =
          (std::bit_cast<U16x8>(std::bit_cast<I16x8>(halves) >> 3) & signAndMagnitude) + moreBias;
      simd::store(result + done, __builtin_shufflevector(low, high, 0, 8, 1, 9, 2, 10, 3, 11));
      simd::store(result + done + 4,
                  __builtin_shufflevector(low, high, 4, 12, 5, 13, 6, 14, 7, 15));
    }
    if (simd::anyLane(std::bit_cast<simd::I32x4>(least == 0))) done = 0;
    if (done < size)
      findConvertLoop(DType::Float16, DType::Float32)(rows + done, result + done, size - done);
  }
}

}  // namespace heddle::cpu
