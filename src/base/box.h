// Rectangular parts of dense row-major tensors whose elements are whole bytes.
#pragma once

#include <cstddef>
#include <optional>

#include "base/tensor.h"

namespace heddle {

/// For each axis, `shape[axis]` positions from `start[axis]` on.
struct Box {
  static Box whole(const Shape& shape) { return {Ints(shape.size()), shape}; }

  /// What lies in both boxes, if anything does.
  std::optional<Box> intersect(const Box& other) const;

  /// The same box, in coordinates that count from `origin`.
  Box relativeTo(const Ints& origin) const;

  Ints start;
  Shape shape;
};

/// The least box of a tensor that holds all the elements of a box of one of its views.
struct Cover {
  /// `viewed` is not empty, and lies within `view`, a shape of the same size as `base`.
  Cover(const Box& viewed, const Shape& view, const Shape& base);

  Box box;
  /// Where the viewed box is among the elements of `box`: its first one, and a stride for each
  /// axis.
  size_t first = 0;
  Ints strides;
};

/// Fills a box of `target`, which is not empty, with elements that lie at these strides.
void copyIntoBox(const std::byte* source, const Ints& strides, const Tensor& target,
                 const Box& box);

}  // namespace heddle
