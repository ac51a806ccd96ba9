#include "cpu/micro/integer/windows.h"

#include "cpu/micro/integer/simd.h"

namespace heddle::cpu {
namespace {

using namespace simd;

/// A bundle holds, for each two taps, the pair of weights of each channel. The last bundle overlaps
/// the one before it.
constexpr size_t kPairElements = 2 * kChannelBundle;
constexpr size_t kBundleVectors = kChannelBundle / kLanes;

size_t pairsOf(size_t taps) { return (taps + 1) / 2; }

template <class Byte>
void depthwise(const uint8_t* const* table, size_t taps, Byte zeroPoint, const int16_t* bundles,
               const SumBlock sums) {
  const auto weightsAt = [](const int16_t* pair, size_t i) {
    return load<I16x8>(pair + i * 2 * kLanes);
  };
  for (size_t done = 0; done < sums.columns; done += kChannelBundle) {
    const size_t channel = std::min(done, sums.columns - kChannelBundle);
    const int16_t* end = bundles + pairsOf(taps) * kPairElements;
    std::array<U32x4, kBundleVectors> start{};
#pragma nounroll
    for (const int16_t* pair = bundles; pair != end; pair += kPairElements) {
      for (size_t i = 0; i < kBundleVectors; ++i) {
        start[i] -= dotPairs(I16x8{} + zeroPoint, weightsAt(pair, i));
      }
    }
    for (size_t pixel = 0; pixel < sums.rows; ++pixel) {
      std::array<U32x4, kBundleVectors> totals = start;
      const auto add = [&](const uint8_t* first, const uint8_t* second, const int16_t* pair) {
#pragma unroll
        for (size_t i = 0; i < kBundleVectors; i += 2) {
          const I16x8 a = loadWidened(reinterpret_cast<const Byte*>(first) + channel + i * kLanes);
          const I16x8 b = loadWidened(reinterpret_cast<const Byte*>(second) + channel + i * kLanes);
          totals[i] +=
              dotPairs(__builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11), weightsAt(pair, i));
          totals[i + 1] += dotPairs(__builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15),
                                    weightsAt(pair, i + 1));
        }
      };
      const uint8_t* const* tap = table + pixel * taps;
#pragma nounroll
      for (const int16_t* pair = bundles; pair != bundles + taps / 2 * kPairElements; tap += 2) {
        add(tap[0], tap[1], pair);
        pair += kPairElements;
      }
      if (taps % 2 == 1) add(tap[0], tap[0], end - kPairElements);
      for (size_t i = 0; i < kBundleVectors; ++i) {
        store(sums.data + pixel * sums.stride + channel + i * kLanes, totals[i]);
      }
    }
    bundles = end;
  }
}

/// The last Word overlaps the one before it.
template <class Word>
[[gnu::always_inline]] inline void joinWords(std::span<const uint8_t* const> pieces, size_t offset,
                                             size_t length, uint8_t* to) {
  const size_t last = length - sizeof(Word);
#pragma nounroll
  for (const uint8_t* piece : pieces) {
#pragma clang loop unroll(disable) vectorize(disable)
    for (size_t i = 0; i < last; i += sizeof(Word)) store(to + i, load<Word>(piece + offset + i));
    store(to + last, load<Word>(piece + offset + last));
    to += length;
  }
}

}  // namespace

// A call of memcpy costs more than these short copies.
[[clang::no_builtin("memcpy", "memmove")]] void joinPieces(std::span<const uint8_t* const> pieces,
                                                           size_t offset, size_t length,
                                                           uint8_t* to) {
  if (length >= sizeof(U8x16)) {
    joinWords<U8x16>(pieces, offset, length, to);
  } else if (length >= sizeof(uint16_t)) {
    joinWords<uint16_t>(pieces, offset, length, to);
  } else if (length == 1) {
    joinWords<uint8_t>(pieces, offset, 1, to);
  }
}

uint64_t bundleElements(size_t channels, size_t taps) {
  return uint64_t{(channels + kChannelBundle - 1) / kChannelBundle} * pairsOf(taps) * kPairElements;
}

void packBundles(const int16_t* weights, size_t channels, size_t taps, int16_t* bundles) {
  for (size_t done = 0; done < channels; done += kChannelBundle) {
    const int16_t* from = weights + std::min(done, channels - kChannelBundle) * taps;
#pragma nounroll
    for (size_t i = 0; i < kChannelBundle * taps; ++i) {
      const size_t tap = i % taps;
      bundles[tap / 2 * kPairElements + i / taps * 2 + tap % 2] = from[i];
    }
    bundles += pairsOf(taps) * kPairElements;
  }
}

void depthwiseInt8(const uint8_t* const* table, size_t taps, uint8_t zeroPoint,
                   const int16_t* bundles, const SumBlock& sums) {
  depthwise(table, taps, static_cast<int8_t>(zeroPoint), bundles, sums);
}

void depthwiseUint8(const uint8_t* const* table, size_t taps, uint8_t zeroPoint,
                    const int16_t* bundles, const SumBlock& sums) {
  depthwise(table, taps, zeroPoint, bundles, sums);
}

}  // namespace heddle::cpu
