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

/// An attribute of a convolution whose input is [batch, channels, spatial...]. It is one that
/// copies patches, or one kAlongLines.
inline constexpr std::string_view kPlanarInput = "planarInput";

/// An attribute of either convolution, if its groups have so few outputs that it is vectorised
/// along its lines. It has a bias at most, and no other part of an Epilogue.
inline constexpr std::string_view kAlongLines = "alongLines";

/// An attribute of a convolution kAlongLines, whose result is [batch, channels, spatial...].
inline constexpr std::string_view kPlanarOutput = "planarOutput";

/// Whether a Conv has so few inputs that its kernel copies each window.
bool copiesPatches(const Attributes& attributes, const Dims& weights);

/// A MatMul that reads its factors through ops::kFactorPermutations. The residual may broadcast
/// along any axis but the last.
inline constexpr std::string_view kStridedMatMul = "StridedMatMul";

/// Replaces each float32 convolution by its channels-last form between two Transposes.
Graph lowerConvolutions(Graph graph);

/// Has matrix products absorb the Transposes before them, and convolutions the Pad and any
/// Transpose that their kernel can do without. Both then absorb the additions and the clamp after
/// them.
Graph fuseIntoProducts(Graph graph);

/// For fuseElementwise: the operators above run a program as part of their Epilogue.
size_t epiloguePosition(const Node& node);

}  // namespace heddle::cpu
