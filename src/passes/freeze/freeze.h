// Turns a graph into the smallest one that serves for inference. The operators that it adds are
// standard ones.
#pragma once

#include <cstddef>

#include "passes/passes.h"

namespace heddle {

struct FreezeOptions {
  bool removeTrainingOps = true;
  bool foldConstants = true;
  bool removeDeadCode = true;
  bool fuse = true;
  /// Whether the target pays a dispatch for every node, as a GPU does. Then small activations are
  /// fused too, although that asks for a newer opset.
  bool dispatchBound = false;
};

/// Nodes before and after are those of the graph itself. The other counts include subgraphs, and
/// each is how many nodes fewer (or, for training, how many changed) its passes left.
struct FreezeStats {
  size_t nodesBefore = 0;
  size_t nodesAfter = 0;
  size_t trainingOpsRemoved = 0;
  size_t constantsFolded = 0;
  size_t deadNodesRemoved = 0;
  size_t opsFused = 0;
  /// Of constants and variables.
  size_t bytesBefore = 0;
  size_t bytesAfter = 0;
};

struct Frozen {
  Graph graph;
  FreezeStats stats;
};

Frozen freeze(const Graph& graph, const FreezeOptions& options, const Evaluator& evaluate);

/// Gives a rewritten graph the metadata of its source, and the shapes that its outputs state.
Graph describedLike(const Graph& source, Graph graph);

}  // namespace heddle
