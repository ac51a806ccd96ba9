// Microkernels that search and sort: for ArgMax, TopK, Unique and NonMaxSuppression.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace heddle::cpu {

/// The first position from `first` whose element times `sign`, which is 1 or -1, is above `bound`
/// or NaN. If there is none, `end`.
size_t findAbove(const float* x, size_t first, size_t end, float sign, float bound);

/// Lines of float32 elements, to be searched side by side. Strides are in elements.
struct Lines {
  const float* data;
  size_t count;
  size_t lineStride;
  size_t length;
  /// Wraps around to go backwards.
  size_t step;
};

inline constexpr size_t kMostLines = 64;
inline constexpr size_t kMostBest = 8;

/// Finds the `k` largest or smallest elements of each line. Of equal ones the first is the better,
/// and a NaN is the best or the worst. `positions[rank][line]` counts steps along the line.
void findBestOfLines(const Lines& lines, size_t k, bool largest, bool nanIsBest,
                     uint32_t (*positions)[kMostLines]);

/// An element's position, with an integer that orders as the element does.
struct Keyed {
  uint64_t key;
  size_t position;
};

/// Moves the `wanted` items with the least keys to the front, in order, and leaves anything behind
/// them. Equal keys stay in the order that they had. `spare` has room for all the items.
void sortByKey(std::span<Keyed> items, size_t wanted, Keyed* spare);

/// Four boxes, one in each lane.
struct BoxLanes {
  float left[4];
  float right[4];
  float top[4];
  float bottom[4];
};

/// Whether the first box of `box` has an intersection over union above `limit` with any of
/// `others`. A box whose edges are all zero overlaps none.
bool overlapsAny(const BoxLanes& box, std::span<const BoxLanes> others, float limit);

}  // namespace heddle::cpu
