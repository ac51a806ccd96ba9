// Puts the gradients of convolutions and pools into the forms that the CPU's kernels compute.
#pragma once

#include <string_view>

#include "graph/graph.h"

namespace heddle::cpu {

/// heddle.ConvWeightGradient without padding, and heddle.PoolGradient, on images that are
/// [batch, spatial..., channels]. The weights' gradient has ONNX's layout.
inline constexpr std::string_view kChannelsLastWeightGradient = "ChannelsLastWeightGradient";
inline constexpr std::string_view kChannelsLastPoolGradient = "ChannelsLastPoolGradient";

/// Whether lowerGradients takes the node. The others have to be expanded.
bool isTunableGradient(const Graph& graph, const Node& node);

/// Replaces each such node by its channels-last form between Transposes.
Graph lowerGradients(Graph graph);

}  // namespace heddle::cpu
