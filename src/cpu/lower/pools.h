// Puts pools into the layout in which the CPU vectorises them.
#pragma once

#include <string_view>

#include "graph/graph.h"

namespace heddle::cpu {

/// A pool of [batch, spatial..., channels]. It has the attributes of the operator that it stands
/// for, and `reduction`, which is "max", "average" or "sum".
inline constexpr std::string_view kChannelsLastPool = "ChannelsLastPool";

/// Replaces each pool that has a microkernel by that operator between two Transposes, which cancel
/// against those of the convolutions around it.
Graph lowerPools(Graph graph);

}  // namespace heddle::cpu
