#include "cpu/micro/ops/ordering.h"

#include <algorithm>
#include <array>
#include <utility>

#include "cpu/micro/math.h"

namespace heddle::cpu {
namespace {

using namespace simd;

/// Up to so many wanted items, inserting each is quicker than counting digits.
constexpr size_t kFewItems = 32;

void sortByInsertion(std::span<Keyed> items, size_t wanted) {
  for (size_t i = 1; i < items.size(); ++i) {
    const Keyed item = items[i];
    if (i >= wanted && item.key >= items[wanted - 1].key) continue;
    size_t place = std::min(i, wanted - 1);
#pragma nounroll
    for (; place > 0 && items[place - 1].key > item.key; --place) items[place] = items[place - 1];
    items[place] = item;
  }
}

/// A radix sort from the lowest byte up, which skips the bits that all keys share.
void sortByDigits(std::span<Keyed> items, Keyed* spare) {
  uint64_t differing = 0;
#pragma clang loop vectorize(disable) unroll(disable)
  for (const Keyed& item : items) differing |= item.key ^ items[0].key;
  Keyed* from = items.data();
  while (differing != 0) {
    const int shift = std::countr_zero(differing);
    differing &= ~(uint64_t{0xFF} << shift);
    std::array<size_t, 256> starts{};
#pragma nounroll
    for (size_t i = 0; i < items.size(); ++i) ++starts[from[i].key >> shift & 0xFF];
    size_t total = 0;
#pragma nounroll
    for (size_t& start : starts) total += std::exchange(start, total);
#pragma nounroll
    for (size_t i = 0; i < items.size(); ++i)
      spare[starts[from[i].key >> shift & 0xFF]++] = from[i];
    std::swap(from, spare);
  }
  if (from != items.data()) std::copy_n(from, items.size(), items.data());
}

/// Lanes past `count` repeat the last element.
[[gnu::always_inline]] inline F32x4 loadLanes(const float* x, size_t stride, size_t count) {
  if (count < kLanes) {
    const float last = x[(count - 1) * stride];
    return F32x4{x[0], count > 1 ? x[stride] : last, last, last};
  }
  return stride == 1 ? load(x) : F32x4{x[0], x[stride], x[2 * stride], x[3 * stride]};
}

}  // namespace

size_t findAbove(const float* x, size_t first, size_t end, float sign, float bound) {
  const auto isWithin = [&](size_t at) { return load(x + at) * sign <= bound; };
  for (; first + 4 * kLanes <= end; first += 4 * kLanes) {
    if (anyLane(~(isWithin(first) & isWithin(first + kLanes) & isWithin(first + 2 * kLanes) &
                  isWithin(first + 3 * kLanes)))) {
      break;
    }
  }
  for (; first + kLanes <= end; first += kLanes) {
    if (const unsigned above = laneBits(~isWithin(first))) return first + std::countr_zero(above);
  }
  while (first < end && x[first] * sign <= bound) ++first;
  return first;
}

void findBestOfLines(const Lines& given, size_t k, bool largest, bool nanIsBest,
                     uint32_t (*positions)[kMostLines]) {
  const Lines lines = given;
  // The greater key is the better, and every element's is above the least integer.
  int32_t keys[kMostBest][kMostLines];
  for (size_t rank = 0; rank < k; ++rank) std::fill_n(keys[rank], kMostLines, INT32_MIN);
  const I32x4 nanKey = I32x4{} + (nanIsBest ? INT32_MAX : INT32_MIN + 1);
  const I32x4 flip = I32x4{} + (largest ? 0 : -1);
  for (size_t i = 0; i < lines.length; ++i) {
    const float* row = lines.data + static_cast<ptrdiff_t>(i * lines.step);
    for (size_t line = 0; line < lines.count; line += kLanes) {
      // The sum turns -0 into 0.
      const F32x4 x =
          loadLanes(row + line * lines.lineStride, lines.lineStride, lines.count - line) + 0;
      const I32x4 ordered =
          asInts(x) ^ std::bit_cast<I32x4>(std::bit_cast<U32x4>(asInts(x) >> 31) >> 1);
      const I32x4 key = x == x ? ordered ^ flip : nanKey;  // NOLINT(misc-redundant-expression)
      // The element takes the first rank that it beats, and those from there on move down.
      I32x4 movedKey = key;
      U32x4 moved = U32x4{} + static_cast<uint32_t>(i);
#pragma nounroll
      for (size_t rank = 0; rank < k; ++rank) {
        const auto heldKey = load<I32x4>(&keys[rank][line]);
        const auto held = load<U32x4>(&positions[rank][line]);
        const I32x4 beats = key > heldKey;
        store(&keys[rank][line], beats ? movedKey : heldKey);
        store(&positions[rank][line], beats ? moved : held);
        movedKey = beats ? heldKey : movedKey;
        moved = beats ? held : moved;
      }
    }
  }
}

void sortByKey(std::span<Keyed> items, size_t wanted, Keyed* spare) {
  if (wanted == 0) return;
  if (std::min(wanted, items.size()) <= kFewItems) return sortByInsertion(items, wanted);
  sortByDigits(items, spare);
}

bool overlapsAny(const BoxLanes& box, std::span<const BoxLanes> others, float limit) {
  const auto overlap = [](float low, float high, F32x4 lows, F32x4 highs) {
    return atLeast(splat(0), atMost(splat(high), highs) - atLeast(splat(low), lows));
  };
  const float area = (box.right[0] - box.left[0]) * (box.bottom[0] - box.top[0]);
  for (const BoxLanes& other : others) {
    const F32x4 left = load(other.left);
    const F32x4 right = load(other.right);
    const F32x4 top = load(other.top);
    const F32x4 bottom = load(other.bottom);
    const F32x4 shared = overlap(box.left[0], box.right[0], left, right) *
                         overlap(box.top[0], box.bottom[0], top, bottom);
    const F32x4 otherArea = (right - left) * (bottom - top);
    if (anyLane((shared > 0) & (shared / (area + otherArea - shared) > limit))) return true;
  }
  return false;
}

}  // namespace heddle::cpu
