// The axes that a Reduce operator names, for its shape rule, its kernels and passes alike.
#pragma once

#include "graph/attributes.h"

namespace heddle::ops {

/// The axes to reduce, as indices. `listed` is the node's `axes` operand, empty if it is omitted.
Ints reducedAxes(const Ints& listed, size_t rank, const Attributes& attributes);

}  // namespace heddle::ops
