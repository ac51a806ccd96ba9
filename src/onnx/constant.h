// The Constant operator, which a graph holds as a constant and not as a node.
#pragma once

#include "graph/attributes.h"

namespace heddle::onnx {

/// The tensor of a Constant node, whichever attribute holds it.
Tensor constantOf(const Attributes& attributes);

}  // namespace heddle::onnx
