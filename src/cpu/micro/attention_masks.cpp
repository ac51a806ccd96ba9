// Finds the keys that a bias hides, so that attention can skip them. No particular number marks
// such a key: models use -10000, -65504, the lowest float and -infinity.
#include <algorithm>
#include <cmath>

#include "cpu/micro/attention_parts.h"
#include "cpu/micro/fold.h"

namespace heddle::cpu {
namespace {

using namespace simd;

/// A score that is so far below the highest has a weight of exactly zero; see weightOf.
constexpr float kVanishing = 90;

/// The largest magnitude in some keys or values, which is not finite unless they all are.
[[gnu::noinline]] float largestOf(const void* all, bool halves, size_t stride, size_t size,
                                  KeyRange keys, float* room) {
  // As integers, magnitudes keep their order and NaN is above them all.
  const auto larger = [](F32x4 peaks, F32x4 x) {
    return __builtin_bit_cast(F32x4, __builtin_elementwise_max(asInts(peaks), asInts(abs(x))));
  };
  F32x4 peaks{};
  for (size_t key = keys.first; key < keys.end; ++key) {
    const float* row = floatRows(all, halves, key * stride, stride, 1, size, room).data;
    size_t i = 0;
#pragma nounroll
    for (; i + kLanes <= size; i += kLanes) peaks = larger(peaks, load(row + i));
    peaks = larger(peaks, loadPartial(row + i, size - i));
  }
  return foldLanes(peaks, larger);
}

/// The keys without those at either end whose bias is below `limit`.
KeyRange trimmed(const float* bias, KeyRange keys, float limit) {
  const auto allBelow = [&](size_t key) { return !anyLane(~(load(bias + key) < splat(limit))); };
  while (keys.end - keys.first >= kLanes && allBelow(keys.end - kLanes)) keys.end -= kLanes;
  while (keys.end - keys.first >= kLanes && allBelow(keys.first)) keys.first += kLanes;
  return keys;
}

}  // namespace

void skipHiddenKeys(std::span<Query> queries, const AttendedHead& head, float* room) {
  if (queries[0].bias == nullptr || head.biasStride != 1) return;
  const KeyRange all = seenBy(queries, {0, std::numeric_limits<size_t>::max()});
  // Measured only once a key may be hidden.
  float largestKey = -1;
  for (Query& query : queries) {
    if (query.firstKey >= query.endKey) continue;
    const float top =
        foldLanes(foldVectors(query.bias + query.firstKey, query.endKey - query.firstKey,
                              -kInfinity, -kInfinity, atLeast, atLeast),
                  atLeast);
    // The last term covers the rounding of a score's sum with its bias.
    const float limit = top - kVanishing - std::abs(top) * 0x1p-20F;
    if (!(std::min(query.bias[query.firstKey], query.bias[query.endKey - 1]) < limit)) continue;
    if (largestKey < 0) {
      largestKey = largestOf(head.keys, head.halves, head.keyStride, head.keySize, all, room);
      // A weight of zero does not hide a value that is not finite.
      if (!(largestOf(head.values, head.halves, head.valueStride, head.valueSize, all, room) <
            kInfinity)) {
        return;
      }
    }
    float magnitudes = 0;
#pragma clang loop vectorize(enable) interleave(disable) unroll(disable)
    for (size_t i = 0; i < head.keySize; ++i) magnitudes += std::abs(query.row[i]);
    // No two scores differ by more than this.
    const float spread = 2 * std::abs(head.scale) * magnitudes * largestKey;
    const KeyRange seen = trimmed(query.bias, {query.firstKey, query.endKey}, limit - spread);
    query.firstKey = seen.first;
    query.endKey = seen.end;
  }
}

}  // namespace heddle::cpu
