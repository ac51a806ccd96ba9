// Puts 8-bit arithmetic into the forms that the CPU's kernels compute.
#pragma once

#include <string_view>

#include "graph/builder.h"
#include "passes/core/near_miss.h"

namespace heddle::cpu {

/// MatMulInteger, and ConvInteger with channels last, with the operands of an IntegerEpilogue. The
/// attribute `to` is the dtype of the result.
inline constexpr std::string_view kIntegerMatMul = "IntegerMatMul";
inline constexpr std::string_view kIntegerConv = "IntegerConv";

/// QuantizeLinear and DequantizeLinear between float32 and bytes, with scalar parameters. Unlike
/// the general forms, they are elementwise.
inline constexpr std::string_view kQuantizeBytes = "QuantizeBytes";
inline constexpr std::string_view kDequantizeBytes = "DequantizeBytes";

/// One of those two, whichever gives the dtype `to`.
Value convertQuantized(Value x, Value scale, Value zeroPoint, DType to);

/// The scale and the zero point that DynamicQuantizeLinear chooses.
inline constexpr std::string_view kChooseQuantization = "ChooseQuantization";

/// Replaces nodes by the operators above. If `optimize`, that includes each Conv and MatMul of
/// dequantised bytes and dequantised constant weights.
Graph lowerQuantized(Graph graph, bool optimize, NearMisses* report);

/// Has integer products absorb the integer bias, the Cast, the scale, the quantisation and the
/// look-ups that follow them. In between those, fuseIntoProducts can treat them like any other
/// product.
Graph fuseIntoIntegerProducts(Graph graph);

inline bool isIntegerProduct(const Node& node) {
  return node.is(kIntegerMatMul) || node.is(kIntegerConv);
}

}  // namespace heddle::cpu
