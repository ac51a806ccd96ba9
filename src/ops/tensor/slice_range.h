// What Slice's start, end and step select from one axis, for symbolic and concrete sizes alike.
#pragma once

#include <cstdint>
#include <optional>

#include "graph/dim.h"

namespace heddle::ops {

struct SliceRange {
  /// The first position taken; meaningless if the count is zero.
  Dim first;
  Dim count;
};

/// Absent if the sign of a bound, and so the end that it counts from, is not known. The step is not
/// zero.
std::optional<SliceRange> sliceRange(const Dim& size, const Dim& start, const Dim& end,
                                     int64_t step);

}  // namespace heddle::ops
