#pragma once

#include "graph/graph.h"
#include "passes/core/near_miss.h"

namespace heddle::cpu {

/// Makes a kGatedNBits of each gated layer with weights of a few bits. Float products need no such
/// step, since the gating becomes their epilogues.
Graph lowerGates(Graph graph, NearMisses* report);

}  // namespace heddle::cpu
