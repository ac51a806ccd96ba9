// The one driver behind Transpose, Slice, Expand, Tile, Concat and Split: a copy from one strided
// view to another, cut into tiles that each are one call of a microkernel.
#pragma once

#include <cstddef>
#include <vector>

#include "cpu/micro/copy.h"
#include "ops/tensor/strided_view.h"

namespace heddle::cpu {

class StridedCopy {
 public:
  /// The views have the same shape, and `target` reaches no element twice.
  StridedCopy(size_t width, const ops::StridedView& source, const ops::StridedView& target);

  /// Zero if the views are empty.
  size_t tiles() const { return tiles_; }
  /// The most elements in one tile.
  size_t tileSize() const { return tileRows_ * tileColumns_ * layers_.count; }

  /// Copies the tiles from `first` up to `last`, between the tensors that the views are of.
  void run(const std::byte* from, std::byte* to, size_t first, size_t last) const;

 private:
  ptrdiff_t fromOffset_ = 0;
  ptrdiff_t toOffset_ = 0;

  // A tile is a block of these two axes, at every place along the third, which is short, and at one
  // place along each of the others.
  CopyAxis rows_;
  CopyAxis columns_;
  CopyAxis layers_;
  std::vector<CopyAxis> outer_;

  size_t tileRows_ = 1;
  size_t tileColumns_ = 1;
  size_t tiles_ = 0;
  BlockCopier copier_ = nullptr;
};

}  // namespace heddle::cpu
