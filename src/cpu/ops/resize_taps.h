// Where Resize samples its input, along one axis.
#pragma once

#include <cstddef>
#include <vector>

#include "cpu/ops/interpolation.h"
#include "graph/attributes.h"
#include "runtime/kernel.h"

namespace heddle::cpu {

struct ResizedAxis {
  size_t axis;
  /// A sample for each position of the result. One outside the input has no taps.
  TapTable taps;
};

/// The axes along which a Resize with a result that is not empty changes anything, in order.
std::vector<ResizedAxis> resizedAxes(const Operands& operands, const Attributes& attributes);

}  // namespace heddle::cpu
