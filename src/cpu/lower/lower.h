// The CPU backend's own rewrites.
#pragma once

#include "graph/graph.h"
#include "passes/core/near_miss.h"

namespace heddle::cpu {

/// See Backend::lower.
Graph lower(Graph graph, bool optimize, NearMisses* report);

}  // namespace heddle::cpu
