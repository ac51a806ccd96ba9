// The forms of 8-bit arithmetic that every backend looks for among QuantizeLinear and
// DequantizeLinear nodes.
#pragma once

#include <optional>
#include <string_view>

#include "passes/rewriter.h"

namespace heddle {

inline bool isByte(DType dtype) { return dtype == DType::Int8 || dtype == DType::Uint8; }

/// Whether the graph quantises, dequantises or multiplies integers.
bool hasQuantizedNodes(const Graph& graph);

/// Whether the node is `op`, which quantises or dequantises, between float32 and bytes with one
/// scale, and is proved to be valid.
bool convertsWholeTensor(const Graph& graph, const Node* node, std::string_view op);

/// An optional operand of one element, without its axes.
Value asScalar(Value value);

/// A zero point of bytes, omitted if it is known to be zero.
Value unlessZero(Value zeroPoint);

/// The integers behind a float product, in the new graph. Zero points may be omitted.
struct QuantizedFactors {
  Value left;
  Value right;
  /// A scalar.
  Value leftZero;
  /// These two are scalars, or have an element for each column or filter.
  Value rightZero;
  /// What turns a sum of integers into the float product.
  Value scale;
};

/// Absent unless the node is a Conv or a MatMul of dequantised bytes and dequantised constant
/// weights, whose sums fit int32.
std::optional<QuantizedFactors> quantizedFactorsOf(Rewriter& rewriter, const Node& node);

/// A bias is small, and as a float no larger. So if the node dequantises one, this spells that in a
/// way that folds. It is omitted otherwise.
Value dequantizedBias(Rewriter& rewriter, const Node& node);

}  // namespace heddle
