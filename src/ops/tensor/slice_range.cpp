#include "ops/tensor/slice_range.h"

#include <algorithm>
#include <limits>

namespace heddle::ops {
namespace {

/// Longer than any axis in memory, and short enough that sums of it cannot overflow.
constexpr int64_t kFar = int64_t{1} << 48;

/// Exporters write "as far as the axis goes" as the largest integer of either index type.
bool isOpenEnded(const Dim& bound) {
  return bound == std::numeric_limits<int64_t>::max() ||
         bound == std::numeric_limits<int32_t>::max();
}

/// A bound as a position from the start of the axis, which may lie off either end of it.
std::optional<Dim> positionOf(const Dim& bound, const Dim& size) {
  if (isOpenEnded(bound) || bound.lowerBound() >= kFar) return size;
  if (bound == std::numeric_limits<int32_t>::min() || bound.upperBound() <= -kFar) return Dim(-1);
  if (bound.lowerBound() >= 0) return bound;
  if (bound.upperBound() < 0) return bound + size;
  return std::nullopt;
}

}  // namespace

std::optional<SliceRange> sliceRange(const Dim& size, const Dim& start, const Dim& end,
                                     int64_t step) {
  const std::optional<Dim> from = positionOf(start, size);
  const std::optional<Dim> to = step < 0 && isOpenEnded(end) ? Dim(-1) : positionOf(end, size);
  if (!from || !to) return std::nullopt;
  const int64_t stride = std::clamp(step, -kFar, kFar);

  // Each clamp is placed where it cancels against the others most often: x[-1:] is min(size, 1).
  if (stride > 0) {
    const Dim last = minimum(*to, size);
    const Dim extent = maximum(minimum(last - *from, last), 0);
    return SliceRange{maximum(*from, 0), ceilDiv(extent, stride)};
  }
  const Dim back = size - 1;
  const Dim first = (*from - back).lowerBound() >= 0 ? back : minimum(maximum(*from, 0), back);
  return SliceRange{first, ceilDiv(maximum(first - maximum(*to, -1), 0), -stride)};
}

}  // namespace heddle::ops
