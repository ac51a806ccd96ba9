// The series of elements along one axis of a tensor, and how they are divided into tiles.
#pragma once

#include <algorithm>
#include <cstddef>

#include "base/tensor.h"

namespace heddle::cpu {

/// A tile is a strip of series whose first elements are evenly spaced: neighbours if the axis has
/// others inside it, and else consecutive rows.
class Series {
 public:
  struct Strip {
    /// The number of its first series, in the row-major order of the other axes.
    size_t first;
    size_t count;
  };

  Series() = default;
  /// `x` is not empty. A strip has at most `widest` series, and fewer if they are long rows.
  Series(const Tensor& x, int64_t axis, size_t widest)
      : length(static_cast<size_t>(x.dim(axis))),
        stride(x.sizeBetween(normalizeAxis(axis, x.rank()) + 1, x.rank())),
        run_(stride > 1 ? stride : x.size() / length),
        width_(std::min(run_, stride > 1 ? widest : std::min(widest, kTileElements / length + 1))),
        stripsInRun_((run_ + width_ - 1) / width_),
        tiles_(x.size() / length / run_ * stripsInRun_) {}

  size_t tiles() const { return tiles_; }
  size_t tileSize() const { return width_ * length; }

  Strip strip(size_t tile) const {
    const size_t skipped = tile % stripsInRun_ * width_;
    return {tile / stripsInRun_ * run_ + skipped, std::min(width_, run_ - skipped)};
  }

  /// The offset of a series' first element, in a tensor whose axis has this size.
  size_t start(size_t series, size_t size) const {
    return series / stride * size * stride + series % stride;
  }
  /// From one series of a strip to the next, in such a tensor.
  size_t spacing(size_t size) const { return stride > 1 ? 1 : size; }

  size_t length = 1;
  /// From one element of a series to the next.
  size_t stride = 1;

 private:
  static constexpr size_t kTileElements = size_t{1} << 14;

  /// How many series in turn are evenly spaced.
  size_t run_ = 1;
  size_t width_ = 1;
  size_t stripsInRun_ = 1;
  size_t tiles_ = 0;
};

}  // namespace heddle::cpu
