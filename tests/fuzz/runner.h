// Runs a graph that may be nonsense, within limits of memory and time.
#pragma once

#include "graph/graph.h"

namespace heddle::fuzz {

/// The seed decides whether the graph is optimised, and makes up two sets of feeds.
void compileAndRun(Graph graph, size_t seed);

}  // namespace heddle::fuzz
