// Puts convolutions and matrix products into the forms that the CPU's float32 kernels compute.
//
// Each of these operators has the operands and attributes of an Epilogue, beside those of the
// operator that it stands for.
#pragma once

#include <string_view>

#include "graph/graph.h"

namespace heddle::cpu {

/// The input, the residual and the result are [batch, spatial..., channels]. The weights are
/// ONNX's.
inline constexpr std::string_view kChannelsLastConv = "ChannelsLastConv";
inline constexpr std::string_view kChannelsLastConvTranspose = "ChannelsLastConvTranspose";

/// An attribute of a kChannelsLastConv whose input alone is [batch, channels, spatial...].
inline constexpr std::string_view kPlanarInput = "planarInput";

/// Whether a Conv has so few channels that its kernel copies each window. Only that kernel takes a
/// planar input.
bool copiesPatches(const Attributes& attributes, const Dims& weights);

/// A MatMul that reads its factors through ops::kFactorPermutations. The residual may broadcast
/// along any axis but the last.
inline constexpr std::string_view kStridedMatMul = "StridedMatMul";

/// Replaces each float32 convolution by its channels-last form between two Transposes.
Graph lowerConvolutions(Graph graph);

/// Has matrix products absorb the Transposes before them, and convolutions the Pad or the first
/// layer's Transpose. Both then absorb the additions and the clamp after them.
Graph fuseIntoProducts(Graph graph);

/// For fuseElementwise: the operators above run a program as part of their Epilogue.
size_t epiloguePosition(const Node& node);

}  // namespace heddle::cpu
