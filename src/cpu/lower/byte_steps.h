// Keeps the activations of a statically quantised network in 8 bits between its products.
#pragma once

#include <string_view>

#include "graph/builder.h"

namespace heddle::cpu {

/// Replaces each byte by the element of a table of 256 that its bits select.
inline constexpr std::string_view kLookUpBytes = "LookUpBytes";

/// Dequantises two operands, adds or multiplies them with broadcasting, clamps as an Epilogue does,
/// and quantises. The attribute `multiplies` chooses the operation.
inline constexpr std::string_view kCombineBytes = "CombineBytes";
/// Its operands are those two, and then a scale and a zero point for each and for the result.
inline constexpr size_t kCombinedParameters = 2;

/// Resize of dequantised bytes, with its result quantised.
inline constexpr std::string_view kResizeBytes = "ResizeBytes";

/// Attributes of that operator and of an average kChannelsLastPool: a scale and a zero point.
inline constexpr std::string_view kDequantizesInput = "dequantizes";
inline constexpr std::string_view kQuantizesOutput = "quantizes";

/// Replaces the float32 work between kDequantizeBytes and kQuantizeBytes by work on the bytes,
/// which gives the same bits. It follows the sinking of Transposes, so layouts are settled. Tables
/// are left as arithmetic on constants, for folding.
Graph keepInBytes(Graph graph);

Value lookUpBytes(Value bytes, Value table);

/// The table that does the work of `first` and then of `second`.
Value joinTables(Value first, Value second);

}  // namespace heddle::cpu
