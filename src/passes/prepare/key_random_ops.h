// Making a graph's random draws a pure function of a key. Training then repeats a step exactly:
// in a gradient that computes a loop's body again, after a failure, or from a checkpoint.
#pragma once

#include <string_view>

#include "graph/graph.h"

namespace heddle {

/// Whether a node of the graph, or of a body in it, may draw random numbers.
bool drawsRandomNumbers(const Graph& graph);

/// Rewrites each random operator in terms of heddle.KeyedUniform. `key` names an input that is an
/// int32 vector. A node's own key is that one, followed by the place of the node and by the
/// iteration of each loop around it, so that no two draws share one.
Graph keyRandomOps(const Graph& graph, std::string_view key);

}  // namespace heddle
