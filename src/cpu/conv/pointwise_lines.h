// The pointwise half of a kPointwiseDepthwiseConv: makes lines of the depthwise convolution's input
// as they are asked for, and keeps the last few.
#pragma once

#include <cstddef>
#include <span>

#include "cpu/common/epilogue.h"
#include "runtime/backend.h"

namespace heddle::cpu {

class PointwiseLines {
 public:
  /// Working memory. A line's place in it is its number modulo the number of places.
  struct Ring {
    float* lines = nullptr;
    size_t linePixels = 0;
    /// The line that each place holds.
    std::span<size_t> numbers;
  };

  explicit PointwiseLines(KernelRequest& request);

  /// The line of this number, counted through the batch.
  const float* line(const Operands& operands, const Ring& ring, size_t number) const;

  /// The multiply-adds for one pixel.
  size_t cost() const { return inputs_ * outputs_; }

 private:
  size_t inputs_;
  size_t outputs_;
  Tensor panels_;
  Epilogue epilogue_;
};

}  // namespace heddle::cpu
