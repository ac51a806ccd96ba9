// Which nodes freezing may fold, and which would make the file larger if it did.
#pragma once

#include <string>
#include <unordered_set>

#include "graph/graph.h"

namespace heddle {

using NodeNames = std::unordered_set<std::string>;

/// The nodes that constant folding could evaluate.
NodeNames constantNodes(const Graph& graph);

/// Those of them whose results would be further copies of a weight that has several readers. A
/// language model's head, for one, is often the Transpose of its embedding table. A Cast that
/// widens a float16 weight counts too, since its result is as large as two copies.
NodeNames nodesThatCopyWeights(const Graph& graph);

}  // namespace heddle
