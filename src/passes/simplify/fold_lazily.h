// Constant folding over lazy tensors (base/lazy.h), which computes nothing until a part of a result
// is read, and then only that part.
#pragma once

#include <vector>

#include "graph/builder.h"
#include "passes/passes.h"

namespace heddle {

/// The results of a node whose operands are all constants, as lazy tensors. Gives none unless
/// `laziness` covers them, and the node is a view, elementwise, a Transpose, a Concat, a Split, a
/// Slice without steps or a Pad with zeros. The tensors keep a copy of its function.
std::vector<Datum> foldLazily(const Node& node, const Values& operands, const Values& results,
                              const Laziness& laziness);

}  // namespace heddle
