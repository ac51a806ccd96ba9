#include "cpu/micro/quantize.h"

#include <array>
#include <cmath>

#include "cpu/micro/finish.h"
#include "cpu/micro/integer/simd.h"
#include "cpu/micro/math.h"

namespace heddle::cpu {
namespace {

using simd::F32x4;
using simd::I32x4;
using simd::kLanes;
using simd::U16x8;
using simd::U8x16;
using U8x4 = uint8_t __attribute__((vector_size(4)));

constexpr size_t kBytes = sizeof(U8x16);

/// An int8 is a uint8 with its sign bit flipped.
uint8_t flipOf(ByteQuantization quantization) { return quantization.isSigned ? 0x80 : 0; }

struct Quantizer {
  explicit Quantizer(ByteQuantization quantization)
      : flip(flipOf(quantization)),
        scale(simd::splat(quantization.scale)),
        low(simd::splat(-static_cast<float>(quantization.zeroPoint ^ flip))),
        high(low + 255),
        shift(simd::asInts(rounder + low)) {
    if (quantization.low == -Destination::kUnbounded &&
        quantization.high == Destination::kUnbounded)
      return;
    // Dividing by a positive scale keeps the order, so the quotient can be clamped instead.
    const F32x4 least = bounded(simd::splat(std::min(quantization.low, quantization.high)));
    high = bounded(simd::splat(quantization.high));
    low = least;
  }

  [[gnu::always_inline]] F32x4 bounded(F32x4 real) const {
    return simd::atMost(simd::atLeast(low, real / scale), high);
  }

  [[gnu::always_inline]] I32x4 unsignedSteps(F32x4 real) const {
    return simd::asInts(bounded(real) + rounder) - shift;
  }

  /// Of the sixteen values that `reals(0)`, `reals(4)`, `reals(8)` and `reals(12)` give.
  [[gnu::always_inline]] U8x16 bytes(auto reals) const {
    const auto part = [&](size_t index) { return unsignedSteps(reals(index * kLanes)); };
    return simd::narrowToBytes({part(0), part(1), part(2), part(3)}) ^ flip;
  }

  uint8_t flip;
  /// Adding this rounds to a whole number, which it leaves in the lowest bits.
  F32x4 rounder = simd::constant(0x1.8p23F);
  F32x4 scale;
  F32x4 low;
  F32x4 high;
  I32x4 shift;
};

/// A byte in the lowest bits of the float 2^23 adds itself to that, so nothing is converted.
struct Dequantizer {
  explicit Dequantizer(ByteQuantization quantization)
      : flip(U8x16{} + flipOf(quantization)),
        zero(simd::splat(0x1p23F + static_cast<float>(quantization.zeroPoint ^ flip[0]))),
        scale(simd::splat(quantization.scale)) {}

  /// Of sixteen bytes.
  [[gnu::always_inline]] std::array<F32x4, 4> reals(const uint8_t* x) const {
    const U8x16 bytes = simd::load<U8x16>(x) ^ flip;
    const auto low = simd::as<U16x8>(__builtin_shufflevector(bytes, zeros, 0, 16, 1, 17, 2, 18, 3,
                                                             19, 4, 20, 5, 21, 6, 22, 7, 23));
    const auto high = simd::as<U16x8>(__builtin_shufflevector(
        bytes, zeros, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31));
    const auto real = [&](U16x8 bits) { return (simd::as<F32x4>(bits) - zero) * scale; };
    return {real(__builtin_shufflevector(low, tops, 0, 8, 1, 9, 2, 10, 3, 11)),
            real(__builtin_shufflevector(low, tops, 4, 12, 5, 13, 6, 14, 7, 15)),
            real(__builtin_shufflevector(high, tops, 0, 8, 1, 9, 2, 10, 3, 11)),
            real(__builtin_shufflevector(high, tops, 4, 12, 5, 13, 6, 14, 7, 15))};
  }

  U8x16 zeros = simd::as<U8x16>(simd::constant(0));
  /// The upper half of 2^23.
  U16x8 tops = simd::as<U16x8>(zeros) + 0x4B00;
  U8x16 flip;
  F32x4 zero;
  F32x4 scale;
};

/// `count` is a multiple of kBytes.
[[gnu::noinline]] void combineVectors(const uint8_t* a, const uint8_t* b, size_t count,
                                      const ByteCombination& combination, uint8_t* result) {
  const Dequantizer first(combination.quantizations[0]);
  const Dequantizer second(combination.quantizations[1]);
  const Quantizer quantizer(combination.quantizations[2]);
  const bool multiplies = combination.multiplies;
  // Few values are live in each of the two loops, so they stay in registers.
  std::array<float, 16 * kBytes> reals;
  for (size_t start = 0; start < count; start += reals.size()) {
    const size_t length = std::min(reals.size(), count - start);
#pragma nounroll
    for (size_t i = 0; i < length; i += kBytes) {
      std::array x = first.reals(a + start + i);
      const std::array y = second.reals(b + start + i);
      for (size_t k = 0; k < x.size(); ++k) x[k] = multiplies ? x[k] * y[k] : x[k] + y[k];
      simd::store(&reals[i], x);
    }
#pragma nounroll
    for (size_t i = 0; i < length; i += kBytes) {
      simd::store(result + start + i,
                  quantizer.bytes([&](size_t at) { return simd::load(&reals[i + at]); }));
    }
  }
}

[[gnu::always_inline]] inline F32x4 scaledSums(const int32_t* sums, const int32_t* offsets,
                                               const float* scales, size_t column) {
  const auto total =
      simd::load<simd::U32x4>(sums + column) + simd::load<simd::U32x4>(offsets + column);
  return __builtin_convertvector(simd::as<I32x4>(total), F32x4) * simd::load(scales + column);
}

/// Word holds four values. Each lane masks out its own and leaves it where it is, which multiplies
/// it by a power of two that the scale then takes out again.
template <class Word>
void dequantize(const uint8_t* packed, size_t blocks, size_t blockSize, const float* scales,
                const float* zeroPoints, float* result) {
  using Words [[gnu::vector_size(16)]] = Word;
  constexpr int kBase = sizeof(Word) == 4 ? 1 : 1 << (2 * sizeof(Word));
  const F32x4 places = F32x4{1, kBase, kBase * kBase, kBase * kBase * kBase} * simd::constant(1);
  const F32x4 reciprocals = 1 / places;
  const I32x4 masks = __builtin_convertvector(places, I32x4) * (kBase - 1);
  const auto values = [&](const uint8_t* from) {
    if constexpr (sizeof(Word) == 4) {
      return __builtin_convertvector(simd::load<U8x4>(from), I32x4);
    } else {
      return __builtin_bit_cast(I32x4, Words{} + simd::load<Word>(from)) & masks;
    }
  };
  for (size_t block = 0; block < blocks; ++block) {
    const F32x4 zero = zeroPoints[block] * places;
    const F32x4 scale = scales[block] * reciprocals;
    for (size_t i = 0; i < blockSize; i += 4 * kLanes) {
      for (size_t part = 0; part < 4; ++part, packed += sizeof(Word), result += kLanes) {
        simd::store(result, (__builtin_convertvector(values(packed), F32x4) - zero) * scale);
      }
    }
  }
}

}  // namespace

void quantizeToBytes(const float* x, size_t count, ByteQuantization quantization, uint8_t* result) {
  const Quantizer quantizer(quantization);
#pragma nounroll
  for (size_t i = 0; i < count && count < kBytes; ++i) {
    result[i] =
        static_cast<uint8_t>(quantizer.unsignedSteps(simd::splat(x[i]))[0] ^ quantizer.flip);
  }
#pragma nounroll
  for (size_t done = 0; done < count && count >= kBytes; done += kBytes) {
    const size_t i = std::min(done, count - kBytes);
    simd::store(result + i, quantizer.bytes([&](size_t at) { return simd::load(x + i + at); }));
  }
}

void dequantizeBytes(const uint8_t* x, size_t count, ByteQuantization quantization, float* result) {
  const Dequantizer dequantizer(quantization);
  size_t i = 0;
#pragma nounroll
  for (; i + kBytes <= count; i += kBytes) simd::store(result + i, dequantizer.reals(x + i));
#pragma clang loop vectorize(disable) unroll(disable)
  for (; i < count; ++i) {
    const auto shifted = static_cast<float>(x[i] ^ dequantizer.flip[0]) + 0x1p23F;
    result[i] = (shifted - dequantizer.zero[0]) * quantization.scale;
  }
}

[[gnu::noinline]] void translateBytes(const uint8_t* x, size_t count, const uint8_t* table,
                                      uint8_t* result) {
#pragma clang loop vectorize(disable) unroll_count(8)
  for (size_t i = 0; i < count; ++i) result[i] = table[x[i]];
}

void combineBytes(const uint8_t* a, const uint8_t* b, size_t count,
                  const ByteCombination& combination, uint8_t* result) {
  const size_t rest = count % kBytes;
  const size_t whole = count - rest;
  combineVectors(a, b, whole, combination, result);
  if (rest == 0) return;
  std::array<uint8_t, 2 * kBytes> last{};
  std::memcpy(last.data(), a + whole, rest);
  std::memcpy(&last[kBytes], b + whole, rest);
  combineVectors(last.data(), &last[kBytes], kBytes, combination, last.data());
  std::memcpy(result + whole, last.data(), rest);
}

FloatRange rangeWithZero(const float* x, size_t count) {
  // Several, so that no comparison waits for the last.
  std::array<F32x4, 2> lows{};
  std::array<F32x4, 2> highs{};
  I32x4 unordered{};
  const auto include = [&](size_t which, F32x4 elements) {
    lows[which] = simd::atMost(lows[which], elements);
    highs[which] = simd::atLeast(highs[which], elements);
    unordered |= __builtin_bit_cast(I32x4, !(elements == elements));
  };
  size_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    include(0, simd::load(x + i));
    include(1, simd::load(x + i + kLanes));
  }
#pragma nounroll
  for (; i < count; ++i) include(0, simd::splat(x[i]));
  if (simd::anyLane(unordered)) return {NAN, NAN};
  return {__builtin_reduce_minimum(simd::atMost(lows[0], lows[1])),
          __builtin_reduce_maximum(simd::atLeast(highs[0], highs[1]))};
}

void scaleSums(const SumBlock& sums, const int32_t* offsets, const float* scales,
               const Destination& destination) {
  // Copies cannot alias the result.
  const auto [data, stride, rows, columns] = sums;
  const Destination to = destination;
  for (size_t row = 0; row < rows; ++row) {
    const auto scaled = [&](size_t column) {
      return scaledSums(data + row * stride, offsets, scales, column);
    };
    size_t column = 0;
#pragma nounroll
    for (; column + kLanes <= columns; column += kLanes) {
      simd::finish(scaled(column) + simd::biasAt(to, column), to, row, column);
    }
    if (column == columns) continue;
    const auto rest = simd::as<std::array<float, kLanes>>(scaled(column));
    simd::finishRow(rest.data(), columns - column, destination.from(row, column));
  }
}

void requantizeSums(const SumBlock& sums, const int32_t* offsets, const float* scales,
                    const float* biases, ByteQuantization quantization, uint8_t* result,
                    size_t resultStride) {
  const auto [data, stride, rows, columns] = sums;
  const Quantizer quantizer(quantization);
  for (size_t row = 0; row < rows; ++row, result += resultStride) {
    const int32_t* totals = data + row * stride;
#pragma nounroll
    for (size_t done = 0; done < columns; done += kBytes) {
      const size_t first = std::min(done, columns - kBytes);
      const auto reals = [&](size_t at) {
        return scaledSums(totals, offsets, scales, first + at) + simd::load(biases + first + at);
      };
      simd::store(result + first, quantizer.bytes(reals));
    }
  }
}

void dequantizeBlocks(const uint8_t* packed, size_t bits, size_t blocks, size_t blockSize,
                      const float* scales, const float* zeroPoints, float* result) {
  const auto loop =
      bits == 2 ? dequantize<uint8_t> : (bits == 4 ? dequantize<uint16_t> : dequantize<uint32_t>);
  loop(packed, blocks, blockSize, scales, zeroPoints, result);
}

float dotProduct(const float* a, const float* b, size_t count) {
  std::array<F32x4, 4> sums{};  // Several, so that no addition waits for the last.
  size_t i = 0;
  while (i + sums.size() * kLanes <= count) {
    for (F32x4& sum : sums) {
      sum = simd::multiplyAdd(simd::load(a + i), simd::load(b + i), sum);
      i += kLanes;
    }
  }
  float total = simd::sumOfLanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
  for (; i < count; ++i) total += a[i] * b[i];
  return total;
}

}  // namespace heddle::cpu
