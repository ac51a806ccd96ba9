// Finds an element of a strided array from its number, for kernels that do so once for each row.
#pragma once

#include <array>
#include <cstddef>

#include "base/shape.h"

namespace heddle::cpu {

class StridedAxes {
 public:
  struct Axis {
    size_t length = 1;
    size_t stride = 0;
  };

  /// Adds an axis outside the others. It is merged with the last where their strides allow.
  void addOuter(size_t length, size_t stride) {
    if (length == 1) return;
    if (count_ > 0 && stride == axes_[count_ - 1].length * axes_[count_ - 1].stride) {
      axes_[count_ - 1].length *= length;
    } else {
      axes_[count_++] = {length, stride};
    }
  }

  /// The innermost axis; of length 1 if there is none.
  Axis inner() const { return axes_[0]; }

  /// Where the element lies that is number `index` in row-major order.
  size_t offsetOf(size_t index) const {
    size_t offset = 0;
    for (size_t i = 0; i < count_; ++i) {
      offset += index % axes_[i].length * axes_[i].stride;
      index /= axes_[i].length;
    }
    return offset;
  }

 private:
  std::array<Axis, kMaxRank> axes_;
  size_t count_ = 0;
};

}  // namespace heddle::cpu
