// The lines that a reduction runs along, and how few long ones are cut into parts to fill a GPU.
#pragma once

#include "webgpu/launch.h"

namespace heddle::webgpu {

/// What shaders/library/parts.wgsl reads.
struct Lines {
  /// The lines of a tensor that run along some of its axes.
  Lines(const Shape& shape, const Ints& axes);

  /// How many parts of a line repay a second dispatch to join them. It is 1 if none do.
  int64_t usefulParts() const;

  /// Adds a `Cut` into so many parts, and the work for them.
  Dispatch& cut(Dispatch& dispatch, int64_t parts) const;

  ops::StridedView starts;
  /// The places of a line's elements from its start.
  ops::StridedView elements;
  int64_t count;
  int64_t length;
  /// Whether neighbours in memory are of the same line.
  bool adjacent = false;
};

}  // namespace heddle::webgpu
