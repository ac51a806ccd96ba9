// Puts 8-bit arithmetic into the forms that shaders compute.
#pragma once

#include "graph/graph.h"
#include "passes/core/near_miss.h"

namespace heddle::webgpu {

/// Replaces MatMulInteger and ConvInteger by the operators of byte_ops.h. If `optimize`, that
/// includes each Conv and MatMul of dequantised operands, and what lies between the products
/// becomes float32 arithmetic that they can take as epilogues.
Graph lowerQuantized(Graph graph, bool optimize, NearMisses* report);

}  // namespace heddle::webgpu
