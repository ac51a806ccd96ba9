#include "cpu/micro/block_gemm.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "cpu/micro/finish.h"
#include "cpu/micro/integer/simd.h"
#include "cpu/micro/math.h"

namespace heddle::cpu {
namespace {

using namespace simd;
using I8x8 = int8_t __attribute__((vector_size(8)));
using U8x4 = uint8_t __attribute__((vector_size(4)));

constexpr size_t kHalves = kPanelWidth / kLanes;
constexpr size_t kLongestRun = 32;

size_t runLength(const QuantizedPanels& weights) {
  return std::min(weights.blockSize, kLongestRun);
}

/// See simd::constant.
[[gnu::always_inline]] inline U32x4 constantBits(uint32_t bits) {
  return U32x4{} + (bits ^ kOpaqueZero);
}

// A way to multiply takes each lane's word of weights in kParts parts. A part is the word shifted
// and masked, and meets the next four bytes of digits.

/// Digits of 16 bits.
template <size_t kWeightBits>
struct ByPairs {
  using Digit = int16_t;
  static constexpr size_t kBits = kWeightBits;
  static constexpr size_t kParts = 16 / kBits;
  static constexpr size_t kAllDigits = 2;
  static constexpr float kLargestDigit = 32767;
  static constexpr uint32_t kMask = 0x10001 * ((1 << kBits) - 1);

  /// Eight consecutive digits in the order of the parts.
  [[gnu::always_inline]] static I16x8 arranged(I32x4 first, I32x4 second) {
    const auto a = as<I16x8>(first);
    const auto b = as<I16x8>(second);
    return kBits == 4 ? __builtin_shufflevector(a, b, 0, 8, 2, 10, 4, 12, 6, 14)
                      : __builtin_shufflevector(a, b, 0, 4, 2, 6, 8, 12, 10, 14);
  }
  [[gnu::always_inline]] static U32x4 addProducts(U32x4 sums, U32x4 digits, U32x4 weights) {
    return sums + dotPairs(as<I16x8>(digits), as<I16x8>(weights));
  }
  [[gnu::always_inline]] static U32x4 widened(U32x4 sums) { return sums; }
};

/// Digits of 8 bits. Over a run, a sum of 16 bits gets 16 products of at most 127 * 15.
template <size_t kWeightBits>
  requires(kWeightBits == 4)
struct ByBytes {
  using Digit = int8_t;
  static constexpr size_t kBits = kWeightBits;
  static constexpr size_t kParts = 2;
  static constexpr size_t kAllDigits = 3;
  static constexpr float kLargestDigit = 127;
  static constexpr uint32_t kMask = 0x0F0F0F0F;

  [[gnu::always_inline]] static I8x8 arranged(I32x4 first, I32x4 second) {
    return __builtin_shufflevector(as<I8x16>(first), as<I8x16>(second), 0, 8, 16, 24, 4, 12, 20,
                                   28);
  }
  [[gnu::always_inline]] static U32x4 addProducts(U32x4 sums, U32x4 digits, U32x4 weights) {
    return as<U32x4>(as<U16x8>(sums) + dotBytePairs(as<U8x16>(weights), as<I8x16>(digits)));
  }
  [[gnu::always_inline]] static U32x4 widened(U32x4 sums) {
    return dotPairs(as<I16x8>(sums), as<I16x8>(constantBits(0x10001)));
  }
};

using ByFourBits = std::conditional_t<kHasByteDots, ByBytes<4>, ByPairs<4>>;

/// An element is the sum of its digits, each times its place.
template <class Way, size_t kDigits>
struct Run {
  std::array<float, kDigits> places;
  /// Of the elements, as the digits give them.
  float sum;
  std::array<std::array<typename Way::Digit, kLongestRun>, kDigits> digits;
};

template <class Way, size_t kDigits>
bool toDigits(const float* row, const QuantizedPanels& weights, std::byte* digits) {
  constexpr float kBase = 2 * Way::kLargestDigit;
  // Below this, the last digit's place would be subnormal.
  constexpr float kSmallest = 0x1p-90F;
  const size_t length = runLength(weights);
  auto* run = reinterpret_cast<Run<Way, kDigits>*>(digits);
  for (size_t first = 0; first < weights.depth; first += length, ++run) {
    std::array<float, kLongestRun> padded;
    const float* x = row + first;
    if (weights.depth - first < length) {
      padded.fill(0);
      x = static_cast<float*>(
          std::memcpy(padded.data(), x, (weights.depth - first) * sizeof(float)));
    }
    // As integers, magnitudes keep their order and NaN is above them all.
    I32x4 peaks{};
#pragma nounroll
    for (size_t i = 0; i < length; i += kLanes)
      peaks = __builtin_elementwise_max(peaks, asInts(abs(load(x + i))));
    const auto peak = std::bit_cast<float>(__builtin_reduce_max(peaks));
    if (!(peak < kInfinity) || (peak > 0 && peak < kSmallest)) return false;

    const F32x4 factor = splat(peak > 0 ? Way::kLargestDigit / peak : 0);
    std::array<F32x4, kDigits> sums{};
#pragma nounroll
    for (size_t i = 0; i < length; i += 2 * kLanes) {
      std::array rests{load(x + i) * factor, load(x + i + kLanes) * factor};
      for (size_t digit = 0; digit < kDigits; ++digit) {
        std::array<I32x4, 2> whole{};
        for (size_t half = 0; half < 2; ++half) {
          // Adding this rounds to a whole number, which it leaves in the lowest bits.
          const F32x4 rounded = rests[half] + constant(0x1.8p23F);
          const F32x4 value = rounded - constant(0x1.8p23F);
          whole[half] = asInts(rounded);
          sums[digit] += value;
          rests[half] = (rests[half] - value) * constant(kBase);
        }
        store(&run->digits[digit][i], Way::arranged(whole[0], whole[1]));
      }
    }
    float place = peak / Way::kLargestDigit;
    F32x4 sum{};
    for (size_t digit = 0; digit < kDigits; ++digit, place *= 1 / kBase) {
      run->places[digit] = place;
      sum = multiplyAdd(sums[digit], splat(place), sum);
    }
    run->sum = sumOfLanes(sum);
  }
  return true;
}

/// Half of a panel's zero points, for the block that starts at element `at`.
[[gnu::always_inline]] inline F32x4 zeroPointsAt(const uint8_t* zeroPoints, size_t at,
                                                 size_t bits) {
  if (zeroPoints == nullptr) return constant(static_cast<float>(1 << (bits - 1)));
  return __builtin_convertvector(__builtin_convertvector(load<U8x4>(zeroPoints + at), I32x4),
                                 F32x4);
}

/// The sums of one run's products, for each digit of each row. Each part has an exit, for the
/// reason given in gemm.cpp.
template <class Way, size_t kRows, size_t kDigits>
[[gnu::always_inline]] inline auto multiplyRun(
    const std::array<const Run<Way, kDigits>*, kRows>& runs, const uint32_t* words, size_t parts) {
  constexpr size_t kPerPart = sizeof(uint32_t) / sizeof(typename Way::Digit);
  const U32x4 mask = constantBits(Way::kMask);
  std::array<std::array<U32x4, kHalves>, kRows * kDigits> sums{};
  std::array<U32x4, kHalves> whole{};
#pragma unroll
  for (size_t part = 0; part < kLongestRun / kPerPart; ++part) {
#pragma unroll
    for (size_t half = 0; half < kHalves; ++half) {
      const uint32_t* next = words + part / Way::kParts * kPanelWidth + half * kLanes;
      whole[half] = part % Way::kParts == 0 ? load<U32x4>(next) : whole[half] >> Way::kBits;
    }
#pragma unroll
    for (size_t i = 0; i < sums.size(); ++i) {
      const auto digits =
          loadRepeated<uint32_t, U32x4>(&runs[i / kDigits]->digits[i % kDigits][part * kPerPart]);
#pragma unroll
      for (size_t half = 0; half < kHalves; ++half) {
        sums[i][half] = Way::addProducts(sums[i][half], digits, whole[half] & mask);
      }
    }
    if (parts == part + 1) break;
  }
  return sums;
}

template <class Way, size_t kRows, size_t kDigits>
void multiply(const std::byte* digits, size_t rowBytes, const QuantizedPanels& all,
              const Destination& to) {
  const size_t length = runLength(all);
  // The compiler must not see which exits are never taken.
  const size_t parts = length * sizeof(typename Way::Digit) / sizeof(uint32_t) ^ kOpaqueZero;
  const auto blockShift = static_cast<size_t>(std::countr_zero(all.blockSize));
  for (size_t column = 0; column < all.columns; column += kPanelWidth) {
    const QuantizedPanels panel =
        all.from(column / kPanelWidth, std::min(kPanelWidth, all.columns - column));
    const uint32_t* words = panel.words;
    std::array<const Run<Way, kDigits>*, kRows> runs{};
    for (size_t row = 0; row < kRows; ++row)
      runs[row] = reinterpret_cast<const Run<Way, kDigits>*>(digits + row * rowBytes);
    std::array<float, kRows * kPanelWidth> totals{};
#pragma nounroll
    for (size_t first = 0; first < panel.depth; first += length) {
      const auto sums = multiplyRun<Way, kRows, kDigits>(runs, words, parts);
      words += length * Way::kBits / 32 * kPanelWidth;
#pragma unroll
      for (size_t half = 0; half < kHalves; ++half) {
        const size_t at = (first >> blockShift) * kPanelWidth + half * kLanes;
        const F32x4 zeros = zeroPointsAt(panel.zeroPoints, at, Way::kBits);
#pragma unroll
        for (size_t row = 0; row < kRows; ++row) {
          F32x4 sum = -(zeros * runs[row]->sum);
          for (size_t digit = 0; digit < kDigits; ++digit) {
            const auto whole = as<I32x4>(Way::widened(sums[row * kDigits + digit][half]));
            sum = multiplyAdd(__builtin_convertvector(whole, F32x4),
                              splat(runs[row]->places[digit]), sum);
          }
          float* total = &totals[row * kPanelWidth + half * kLanes];
          store(total, multiplyAdd(sum, load(panel.scales + at), load(total)));
        }
      }
      for (auto& run : runs) ++run;
    }
#pragma nounroll
    for (size_t row = 0; row < kRows; ++row)
      finishRow(&totals[row * kPanelWidth], panel.columns, to.from(row, column));
  }
}

/// For all the digits, and for one.
template <class Way>
constexpr std::array<DigitKernels, 2> kKernels{{
    {sizeof(Run<Way, Way::kAllDigits>), toDigits<Way, Way::kAllDigits>,
     multiply<Way, 1, Way::kAllDigits>, nullptr},
    {sizeof(Run<Way, 1>), toDigits<Way, 1>, multiply<Way, 1, 1>,
     multiply<Way, kDigitRowsAtOnce, 1>},
}};

template <size_t kBits>
void dequantize(const QuantizedPanels weights, float* panel) {
  constexpr size_t kPerWord = 32 / kBits;
  const U32x4 mask = constantBits((1 << kBits) - 1);
  const uint32_t* words = weights.words;
  for (size_t block = 0; block < weights.blocks; ++block) {
    std::array<F32x4, kHalves> zeros;
    std::array<F32x4, kHalves> scales;
    for (size_t half = 0, at = block * kPanelWidth; half < kHalves; ++half, at += kLanes) {
      zeros[half] = zeroPointsAt(weights.zeroPoints, at, kBits);
      scales[half] = load(weights.scales + at);
    }
    const size_t length = std::min(weights.blockSize, weights.depth - block * weights.blockSize);
#pragma nounroll
    for (size_t k = 0; k < length; k += kPerWord, words += kPanelWidth) {
      const std::array whole{load<U32x4>(words), load<U32x4>(words + kLanes)};
#pragma unroll
      for (size_t i = 0; i < kPerWord * kHalves; ++i, panel += kLanes) {
        const size_t half = i % kHalves;
        const auto values = as<I32x4>(whole[half] >> (i / kHalves * kBits) & mask);
        store(panel, (__builtin_convertvector(values, F32x4) - zeros[half]) * scales[half]);
      }
    }
  }
}

}  // namespace

size_t DigitKernels::bytesFor(const QuantizedPanels& weights) const {
  return (weights.depth + runLength(weights) - 1) / runLength(weights) * runBytes;
}

const DigitKernels& digitKernels(size_t bits, bool oneDigit) {
  return (bits == 4 ? kKernels<ByFourBits> : kKernels<ByPairs<8>>)[oneDigit ? 1 : 0];
}

void dequantizePanel(const QuantizedPanels& weights, float* panel) {
  (weights.bits == 4 ? dequantize<4> : dequantize<8>)(weights, panel);
}

}  // namespace heddle::cpu
