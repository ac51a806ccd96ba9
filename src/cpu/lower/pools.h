// Puts pools into the layout in which the CPU vectorises them.
#pragma once

#include <string_view>

#include "graph/builder.h"

namespace heddle::cpu {

/// A pool of [batch, spatial..., channels]. It has the attributes of the operator that it stands
/// for, and `reduction`, which is "max", "average" or "sum".
inline constexpr std::string_view kChannelsLastPool = "ChannelsLastPool";

/// An attribute of that operator, if it has too few channels to fill a vector. They then stay
/// first, and each is pooled as an image of one channel.
inline constexpr std::string_view kPoolsPlanes = "planar";

/// Adds that operator. The attribute `to` may give its result another dtype.
Value channelsLastPool(Value x, const Attributes& attributes);

/// Replaces each pool that has a microkernel by that operator between two Transposes, which cancel
/// against those of the convolutions around it. A large window becomes two pools: of its columns,
/// and of their results.
Graph lowerPools(Graph graph);

}  // namespace heddle::cpu
