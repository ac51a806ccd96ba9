// What the operators that read shapes share with their kernels.
#pragma once

#include <cstddef>
#include <utility>

#include "graph/attributes.h"

namespace heddle::ops {

/// The first axis that a Shape node reports, and how many.
std::pair<size_t, size_t> reportedAxes(const Attributes& attributes, size_t rank);

}  // namespace heddle::ops
