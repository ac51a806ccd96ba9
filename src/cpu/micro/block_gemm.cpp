#include "cpu/micro/block_gemm.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "cpu/micro/finish.h"
#include "cpu/micro/integer/gemm.h"
#include "cpu/micro/integer/simd.h"
#include "cpu/micro/math.h"

namespace heddle::cpu {
namespace {

using namespace simd;
using I8x8 = int8_t __attribute__((vector_size(8)));

constexpr size_t kHalves = kPanelWidth / kLanes;
constexpr size_t kLongestRun = 32;

size_t runLength(const QuantizedPanels& weights) {
  return std::min(weights.blockSize, kLongestRun);
}

/// See simd::constant.
[[gnu::always_inline]] inline U32x4 constantBits(uint32_t bits) {
  return U32x4{} + (bits ^ kOpaqueZero);
}

/// Keeps the compiler from rewriting the addresses in a loop. They then stay a pointer and a
/// constant offset, and V8 computes each offset once for all the pointers.
template <class T>
[[gnu::always_inline]] inline T* hidden(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

// A format says how wide the weights and the digits are. Each lane's word of weights is taken in
// kParts parts. A part is the word shifted and masked, and meets the next four bytes of digits.

/// Digits of 16 bits.
template <size_t kWeightBits>
struct WideDigits {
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
};

/// Digits of 8 bits.
template <size_t kWeightBits>
struct ByteDigits {
  using Digit = int8_t;
  static constexpr size_t kBits = kWeightBits;
  static constexpr size_t kParts = 8 / kBits;
  static constexpr size_t kAllDigits = 3;
  static constexpr float kLargestDigit = 127;
  static constexpr uint32_t kMask = 0x01010101U * ((1 << kBits) - 1);

  [[gnu::always_inline]] static I8x8 arranged(I32x4 first, I32x4 second) {
    const auto a = as<I8x16>(first);
    const auto b = as<I8x16>(second);
    return kBits == 4 ? __builtin_shufflevector(a, b, 0, 8, 16, 24, 4, 12, 20, 28)
                      : __builtin_shufflevector(a, b, 0, 4, 8, 12, 16, 20, 24, 28);
  }
};

// A way to multiply is a format and the dot product that suits it.

template <size_t kBits>
struct ByWidePairs {
  using Format = WideDigits<kBits>;
  [[gnu::always_inline]] static U32x4 addProducts(U32x4 sums, U32x4 digits, U32x4 weights) {
    return sums + dotPairs(as<I16x8>(digits), as<I16x8>(weights));
  }
  [[gnu::always_inline]] static U32x4 widened(U32x4 sums) { return sums; }
};

/// For ByteDot::Saturating. Over a run, a sum of 16 bits gets 16 products of at most 127 * 15.
struct ByBytePairs {
  using Format = ByteDigits<4>;
  [[gnu::always_inline]] static U32x4 addProducts(U32x4 sums, U32x4 digits, U32x4 weights) {
    return as<U32x4>(as<U16x8>(sums) + dotBytePairs(as<U8x16>(weights), as<I8x16>(digits)));
  }
  [[gnu::always_inline]] static U32x4 widened(U32x4 sums) {
    return dotPairs(as<I16x8>(sums), as<I16x8>(constantBits(0x10001)));
  }
};

/// For processors that multiply four bytes and add them in one instruction.
template <size_t kBits>
struct ByByteQuads {
  using Format = ByteDigits<kBits>;
  [[gnu::always_inline]] static U32x4 addProducts(U32x4 sums, U32x4 digits, U32x4 weights) {
    return dotByteQuads(as<U8x16>(weights), as<I8x16>(digits), sums);
  }
  [[gnu::always_inline]] static U32x4 widened(U32x4 sums) { return sums; }
};

/// For ByteDot::Unsigned, where the upper four bits of a byte are a weight times 16.
struct ByNibblesInPlace : ByByteQuads<4> {};

/// An element is the sum of its digits, each times its place.
template <class Format, size_t kDigits>
struct Run {
  std::array<float, kDigits> places;
  /// Minus the sum of the elements, as the digits give them.
  float minusSum;
  std::array<std::array<typename Format::Digit, kLongestRun>, kDigits> digits;
};

template <class Format, size_t kDigits>
bool toDigits(const float* row, const QuantizedPanels& weights, std::byte* digits) {
  constexpr float kBase = 2 * Format::kLargestDigit;
  // Below this, the last digit's place would be subnormal.
  constexpr float kSmallest = 0x1p-90F;
  const size_t length = runLength(weights);
  auto* run = reinterpret_cast<Run<Format, kDigits>*>(digits);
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

    const F32x4 factor = splat(peak > 0 ? Format::kLargestDigit / peak : 0);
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
        store(&run->digits[digit][i], Format::arranged(whole[0], whole[1]));
      }
    }
    float place = peak / Format::kLargestDigit;
    F32x4 sum{};
    for (size_t digit = 0; digit < kDigits; ++digit, place *= 1 / kBase) {
      run->places[digit] = place;
      sum = multiplyAdd(sums[digit], splat(place), sum);
    }
    run->minusSum = -sumOfLanes(sum);
  }
  return true;
}

using Halves = std::array<F32x4, kHalves>;

[[gnu::always_inline]] inline Halves loadShort(const uint32_t* numbers) {
  const auto pairs = load<U32x4>(numbers);
  return {fromBits(pairs << 16), fromBits(pairs & constantBits(0xFFFF0000))};
}

[[gnu::always_inline]] inline Halves scalesOf(const QuantizedPanels& weights,
                                              const uint32_t* block) {
  return weights.shortScales ? loadShort(block) : Halves{load(block), load(block + kLanes)};
}

[[gnu::always_inline]] inline Halves zeroPointsOf(const QuantizedPanels& weights,
                                                  const uint32_t* block, F32x4 middle) {
  return weights.hasZeroPoints ? loadShort(block + weights.scaleWords()) : Halves{middle, middle};
}

/// Stores the sums of some rows by the panel that starts at `column`.
[[gnu::noinline]] void finishPanel(const float* sums, size_t rows, size_t column, size_t columns,
                                   const Destination& given) {
  const Destination to = given;  // A copy cannot alias the results.
#pragma nounroll
  for (size_t row = 0; row < rows; ++row, sums += kPanelWidth) {
    if (column + kPanelWidth > columns) {
      finishRow(sums, columns - column, to.from(row, column));
      continue;
    }
    for (size_t i = 0; i < kPanelWidth; i += kLanes)
      finish(load(sums + i) + biasAt(to, column + i), to, row, column + i);
  }
}

/// The sums of one run's products, for each panel and each digit of each row. Each part has an
/// exit, for the reason given in steps.h.
template <class Way, size_t kRows, size_t kPanels, size_t kDigits>
  requires(!std::is_same_v<Way, ByNibblesInPlace>)
[[gnu::always_inline]] inline auto multiplyRun(
    const std::array<const Run<typename Way::Format, kDigits>*, kRows>& runs,
    const std::array<const uint32_t*, kPanels>& words, size_t parts) {
  using Format = Way::Format;
  constexpr size_t kPerPart = sizeof(uint32_t) / sizeof(typename Format::Digit);
  const U32x4 mask = Format::kParts == 1 ? ~U32x4{} : constantBits(Format::kMask);
  std::array<std::array<U32x4, kPanels * kHalves>, kRows * kDigits> sums{};
  std::array<U32x4, kPanels * kHalves> whole{};
#pragma unroll
  for (size_t part = 0; part < kLongestRun / kPerPart; ++part) {
#pragma unroll
    for (size_t v = 0; v < whole.size(); ++v) {
      const uint32_t* next =
          words[v / kHalves] + part / Format::kParts * kPanelWidth + v % kHalves * kLanes;
      whole[v] = part % Format::kParts == 0 ? load<U32x4>(next) : whole[v] >> Format::kBits;
    }
#pragma unroll
    for (size_t i = 0; i < sums.size(); ++i) {
      const auto digits =
          loadRepeated<uint32_t, U32x4>(&runs[i / kDigits]->digits[i % kDigits][part * kPerPart]);
#pragma unroll
      for (size_t v = 0; v < whole.size(); ++v) {
        sums[i][v] = Way::addProducts(sums[i][v], digits, whole[v] & mask);
      }
    }
    if (parts == part + 1) break;
  }
  return sums;
}

/// The same for one digit of one row, which has no other to share the shifts with. The upper
/// weights are not shifted, but summed apart, which also halves the chain of dependent sums.
template <class Way, size_t kRows, size_t kPanels, size_t kDigits>
  requires std::is_same_v<Way, ByNibblesInPlace>
[[gnu::always_inline]] inline auto multiplyRun(
    const std::array<const Run<typename Way::Format, kDigits>*, kRows>& runs,
    const std::array<const uint32_t*, kPanels>& words, size_t parts) {
  static_assert(kRows * kDigits == 1);
  const U32x4 lowerBits = constantBits(0x0F0F0F0F);
  const U32x4 upperBits = constantBits(0xF0F0F0F0);
  std::array<U32x4, kPanels * kHalves> lower{};
  std::array<U32x4, kPanels * kHalves> upper{};
#pragma unroll
  for (size_t step = 0; step < kLongestRun / 8; ++step) {
    const auto forLower = loadRepeated<uint32_t, U32x4>(&runs[0]->digits[0][8 * step]);
    const auto forUpper = loadRepeated<uint32_t, U32x4>(&runs[0]->digits[0][8 * step + 4]);
#pragma unroll
    for (size_t v = 0; v < lower.size(); ++v) {
      const auto both = load<U32x4>(words[v / kHalves] + step * kPanelWidth + v % kHalves * kLanes);
      lower[v] = Way::addProducts(lower[v], forLower, both & lowerBits);
      upper[v] = Way::addProducts(upper[v], forUpper, both & upperBits);
    }
    if (parts == 2 * (step + 1)) break;
  }
  for (size_t v = 0; v < lower.size(); ++v) lower[v] += as<U32x4>(as<I32x4>(upper[v]) >> 4);
  return std::array<decltype(lower), 1>{lower};
}

/// Multiplies kRows rows by every panel of kPanels sets of weights, one of each at a time.
template <class Way, size_t kRows, size_t kPanels, size_t kDigits>
void multiply(const std::byte* digits, size_t rowBytes, const QuantizedPanels* given,
              const Destination* to) {
  using Format = Way::Format;
  const QuantizedPanels weights = *given;  // A copy cannot alias the results.
  const size_t length = runLength(weights);
  // The compiler must not see which exits are never taken.
  const size_t parts = length * sizeof(typename Format::Digit) / sizeof(uint32_t) ^ kOpaqueZero;
  const F32x4 middle = constant(1 << (Format::kBits - 1));
  for (size_t panel = 0; panel < panelsFor(weights.columns); ++panel) {
    std::array<const uint32_t*, kPanels> blocks{};
    std::array<const uint32_t*, kPanels> words{};
    for (size_t p = 0; p < kPanels; ++p) words[p] = given[p].words + panel * weights.panelWords();
    std::array<const Run<Format, kDigits>*, kRows> runs{};
    for (size_t row = 0; row < kRows; ++row)
      runs[row] = reinterpret_cast<const Run<Format, kDigits>*>(digits + row * rowBytes);
    std::array<F32x4, kPanels * kRows * kHalves> totals{};
#pragma nounroll
    for (size_t first = 0; first < weights.depth; first += length) {
      if ((first & (weights.blockSize - 1)) == 0) {
        blocks = words;
        for (const uint32_t*& next : words) next += weights.headerWords();
      }
      const auto sums = multiplyRun<Way, kRows, kPanels, kDigits>(runs, words, parts);
#pragma unroll
      for (size_t p = 0; p < kPanels; ++p) {
        const Halves zeros = zeroPointsOf(weights, blocks[p], middle);
        const Halves scales = scalesOf(weights, blocks[p]);
#pragma unroll
        for (size_t i = 0; i < kRows * kHalves; ++i) {
          const size_t row = i / kHalves;
          const size_t half = i % kHalves;
          F32x4 sum = zeros[half] * runs[row]->minusSum;
          for (size_t digit = 0; digit < kDigits; ++digit) {
            const U32x4 whole = Way::widened(sums[row * kDigits + digit][p * kHalves + half]);
            sum = multiplyAdd(__builtin_convertvector(as<I32x4>(whole), F32x4),
                              splat(runs[row]->places[digit]), sum);
          }
          F32x4& total = totals[p * kRows * kHalves + i];
          total = multiplyAdd(sum, scales[half], total);
        }
        words[p] += length * Format::kBits / 32 * kPanelWidth;
      }
      for (auto& run : runs) run = hidden(run + 1);
    }
    // The totals themselves must not have an address, or each run would store them twice.
    std::array<float, totals.size() * kLanes> results;
#pragma unroll
    for (size_t i = 0; i < totals.size(); ++i) store(&results[i * kLanes], totals[i]);
#pragma nounroll
    for (size_t p = 0; p < kPanels; ++p)
      finishPanel(&results[p * kRows * kPanelWidth], kRows, panel * kPanelWidth, given[p].columns,
                  to[p]);
  }
}

// Versions of V8 without relaxed SIMD have no registers for a fourth row; see gemm.cpp.
constexpr size_t kRowsAtOnce = kHasByteDots ? 4 : 3;

template <class Way, size_t kDigits, size_t kRows>
constexpr DigitKernels kKernels{.runBytes = sizeof(Run<typename Way::Format, kDigits>),
                                .toDigits = toDigits<typename Way::Format, kDigits>,
                                .oneRow = multiply<Way, 1, 1, kDigits>,
                                .oneRowByTwo = nullptr,
                                .severalRows = multiply<Way, kRows, 1, kDigits>,
                                .rowsAtOnce = kRows};

/// Only with four products to an instruction does the arithmetic outrun one stream of memory.
template <size_t kBits, class ForOneRow = ByByteQuads<kBits>>
constexpr DigitKernels kInQuads{.runBytes = sizeof(Run<ByteDigits<kBits>, 1>),
                                .toDigits = toDigits<ByteDigits<kBits>, 1>,
                                .oneRow = multiply<ForOneRow, 1, 1, 1>,
                                .oneRowByTwo = multiply<ForOneRow, 1, 2, 1>,
                                .severalRows = multiply<ByByteQuads<kBits>, kRowsAtOnce, 1, 1>,
                                .rowsAtOnce = kRowsAtOnce};

/// With all the digits, the sums of a second panel or row would not fit the registers.
template <class Way>
constexpr const DigitKernels& kAllDigits = kKernels<Way, Way::Format::kAllDigits, 1>;

template <class Way>
const DigitKernels& kernelsOf(Rounding rounding) {
  return rounding == Rounding::None ? kAllDigits<Way> : kKernels<Way, 1, kRowsAtOnce>;
}

template <size_t kBits>
void dequantize(const QuantizedPanels weights, float* panel) {
  constexpr size_t kPerWord = 32 / kBits;
  const U32x4 mask = constantBits((1 << kBits) - 1);
  const uint32_t* words = weights.words;
  for (size_t block = 0; block < weights.blocks; ++block) {
    const Halves zeros = zeroPointsOf(weights, words, constant(1 << (kBits - 1)));
    const Halves scales = scalesOf(weights, words);
    words += weights.headerWords();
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

const DigitKernels& digitKernels(size_t bits, Rounding rounding) {
  if constexpr (kHasByteDots) {
    const ByteDot dot = probeByteDot();
    if (bits == 4) {
      if (dot != ByteDot::Unsigned && dot != ByteDot::Signed)
        return kernelsOf<ByBytePairs>(rounding);
      if (rounding == Rounding::None) return kAllDigits<ByByteQuads<4>>;
      return dot == ByteDot::Unsigned ? kInQuads<4, ByNibblesInPlace> : kInQuads<4>;
    }
    if (dot == ByteDot::Unsigned && rounding == Rounding::OneByte) return kInQuads<8>;
  } else if (bits == 4) {
    return kernelsOf<ByWidePairs<4>>(rounding);
  }
  return kernelsOf<ByWidePairs<8>>(rounding);
}

void dequantizePanel(const QuantizedPanels& weights, float* panel) {
  (weights.bits == 4 ? dequantize<4> : dequantize<8>)(weights, panel);
}

}  // namespace heddle::cpu
