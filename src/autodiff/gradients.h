// Reverse-mode differentiation, as a transform that adds ordinary nodes to a graph under
// construction. What it adds can be compiled, exported and differentiated like any other nodes.
#pragma once

#include "graph/builder.h"

namespace heddle {

/// The gradient of the sum of `seed * y` with respect to each of `wrt`, in its shape and dtype:
/// zeros where `y` does not depend on it. The seed broadcasts to `y`, and is 1 if omitted. A
/// variable's value stands for every read of that variable. None passes through
/// heddle.StopGradient.
Values gradients(Value y, const Values& wrt, Value seed = {});

/// The same, but a result is omitted where the sweep does not reach that value. An optimiser needs
/// to tell such a weight from one whose gradient happens to be zero.
Values reachedGradients(Value y, const Values& wrt, Value seed = {});

}  // namespace heddle
