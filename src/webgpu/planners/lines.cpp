#include "webgpu/planners/lines.h"

#include <algorithm>

namespace heddle::webgpu {

Lines::Lines(const Shape& shape, const Ints& axes)
    : starts(ops::StridedView::whole(shape)), elements(starts) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool isReduced = std::ranges::count(axes, axis) > 0;
    (isReduced ? starts : elements).shape[axis] = 1;
    if (shape[axis] > 1) adjacent = isReduced;
  }
  count = static_cast<int64_t>(elementCount(starts.shape));
  length = static_cast<int64_t>(elementCount(elements.shape));
}

int64_t Lines::usefulParts() const {
  constexpr int64_t kMostThreads = 1 << 18;
  constexpr int64_t kElementsPerThread = 16;
  constexpr int64_t kLeastParts = 4;
  // The threads that Dispatch::lanes gives each of many lines.
  const int64_t threads = adjacent ? 256 : 16;
  // There are no more parts than a part has elements. So joining them is the lesser work, and
  // rounding their length up leaves none empty.
  const int64_t shortest = threads * kElementsPerThread;
  const int64_t parts =
      std::min({length / shortest, shortest, kMostThreads / threads / std::max<int64_t>(count, 1)});
  return parts < kLeastParts ? 1 : parts;
}

Dispatch& Lines::cut(Dispatch& dispatch, int64_t parts) const {
  return dispatch.parameters({count, length, parts, 0})
      .view(starts)
      .view(elements)
      .lanes(count * parts, ceilDiv(length, parts), adjacent);
}

}  // namespace heddle::webgpu
