// How the fused attention operators find [batch, heads, length, size] in an operand that is laid
// out otherwise, so that splitting, merging and transposing heads costs no copy.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "graph/attributes.h"
#include "graph/dim.h"

namespace heddle::ops {

/// The rows of one tensor, in elements. The elements of a row are adjacent. An axis of length 1 has
/// the stride 0, so it broadcasts.
struct StridedHeads {
  size_t rowAt(size_t item, size_t head, size_t position) const {
    return offset + item * batchStride + head * headStride + position * rowStride;
  }

  size_t batch = 1;
  size_t heads = 1;
  size_t length = 1;
  size_t size = 1;
  size_t offset = 0;
  size_t batchStride = 0;
  size_t headStride = 0;
  size_t rowStride = 0;
};

/// A Transpose of a tensor of rank 4 that leaves the last axis last, and then a range of the heads.
struct HeadView {
  /// In place of an operand's index.
  static constexpr size_t kResult = 9;
  static constexpr int64_t kAllHeads = -1;

  /// The view that a node has of an operand; by default the operand as it is.
  static HeadView of(const Attributes& attributes, size_t operand);
  void storeIn(Attributes& attributes, size_t operand) const;

  /// The shape that is seen in a tensor of this shape, and the reverse for a view of all heads.
  Dims seenIn(const Dims& stored) const;
  Dims storing(const Dims& seen) const;

  /// Whether a longer cache starts with the shorter one; see api/cache_layout.h.
  bool isLengthMajor() const { return axes[2] == 0; }

  /// A shape of lower rank is taken to start with ones. Allocates nothing.
  StridedHeads locate(const Shape& stored) const;

  /// Which of the tensor's axes are the batch, the heads and the length.
  std::array<size_t, 3> axes{0, 1, 2};
  int64_t firstHead = 0;
  int64_t heads = kAllHeads;
};

}  // namespace heddle::ops
