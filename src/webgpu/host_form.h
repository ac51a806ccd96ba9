// A node of the GPU, spelled in operators that the CPU has: what runs when one of its tensors is
// past the device's limits.
#pragma once

#include <span>

#include "graph/op_def.h"
#include "runtime/kernel.h"

namespace heddle::webgpu {

/// Whether this is a tensor whose elements are in the engine's memory.
inline bool isOnHost(const Tensor& tensor) { return tensor && tensor.device() == nullptr; }

/// The graph has an input for each operand, except for the constants that are on the host. A
/// constant may be narrower than its operand's type. The results have the dtypes of those `bound`.
Graph hostForm(const OpRegistry& registry, const Node& node, std::span<const ValueInfo> operands,
               const Operands& bound);

}  // namespace heddle::webgpu
