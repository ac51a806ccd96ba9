// Finds the gated layer of a language model: `activation(x * gate) * (x * up)`.
#pragma once

#include "base/function_ref.h"
#include "passes/core/pattern.h"
#include "passes/fuse/joint_products.h"
#include "passes/fuse/opcode.h"

namespace heddle {

/// Builds a backend's step for the gate's product and then the other. `canJoin` holds for them, and
/// they have one width. The activation is Silu, Gelu or GeluTanh.
using GatedProduct = FunctionRef<pattern::Outcome(Rewriter&, ProductNodes, Opcode activation)>;

Graph fuseGatedProducts(Graph graph, size_t maxBytes, GatedProduct build, NearMisses* report);

}  // namespace heddle
