// The operators that only rearrange elements, each described as a walk over its operand. Shape
// rules follow the walk to move symbolic contents, and backends follow it to move data.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/shape.h"
#include "graph/attributes.h"

namespace heddle::ops {

/// Element (i, j, ...) of the view is element `offset + i * strides[0] + j * strides[1] + ...` of a
/// row-major tensor. A stride may be zero or negative.
struct StridedView {
  /// All of a tensor, in its own order.
  static StridedView whole(const Shape& shape) { return {shape, contiguousStrides(shape)}; }

  /// Keeps `count` positions of one axis, `step` apart, from `start` on.
  void narrow(size_t axis, int64_t start, int64_t count, int64_t step = 1);

  /// Where the view's element number `index` lies.
  size_t locate(size_t index) const;

  Shape shape;
  Ints strides;
  int64_t offset = 0;
};

/// Transpose's `perm`, checked; it defaults to reversing the axes.
Ints permutationOf(const Attributes& attributes, size_t rank);

// The shapes are those of an operand and of the result, and have passed the operator's rule.
StridedView transposedView(const Shape& input, const Ints& permutation);
StridedView broadcastView(const Shape& input, const Shape& output);
/// Each axis of the result is two axes of this view: the repeat, and the place within it.
StridedView tiledView(const Shape& input, const Shape& output);

}  // namespace heddle::ops
