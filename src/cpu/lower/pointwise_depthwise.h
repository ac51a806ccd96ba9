// Joins a pointwise convolution to the depthwise one that reads it, as in an inverted residual
// block. The wide map between them is several times the size of either neighbour, and is then made
// a few lines at a time, in cache.
#pragma once

#include <cstddef>
#include <string_view>

#include "graph/graph.h"
#include "passes/core/near_miss.h"

namespace heddle::cpu {

/// A depthwise kChannelsLastConv that computes its own input. The pointwise convolution's
/// constant weights and its bias are further operands, and its Epilogue's attributes have a prefix.
inline constexpr std::string_view kPointwiseDepthwiseConv = "PointwiseDepthwiseConv";
inline constexpr size_t kPointwiseWeights = 4;
inline constexpr size_t kPointwiseBias = 5;

/// The attributes of such a node that belong to its pointwise convolution, without their prefix.
Attributes pointwiseAttributes(const Attributes& attributes);

/// Follows the fusion of epilogues.
Graph fusePointwiseIntoDepthwise(Graph graph, NearMisses* report);

}  // namespace heddle::cpu
