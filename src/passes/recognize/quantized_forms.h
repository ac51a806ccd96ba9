// The forms of 8-bit arithmetic that every backend looks for among QuantizeLinear and
// DequantizeLinear nodes.
#pragma once

#include <optional>
#include <string_view>

#include "passes/core/pattern.h"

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

/// Integers that are held as float32, less a zero point that may be omitted.
Value lessZeroPoint(Value floats, Value zeroPoint);

/// Whether a node does no arithmetic on elements, and so treats bytes as it does the same integers
/// in float32. It may write zeros between them.
bool picksElements(const Node& node);

/// The pattern of constant weights that are stored as integers, for every rule that reads them so.
struct DequantizedWeights {
  DequantizedWeights();

  /// Whether the scale and any zero point are constants as well.
  bool hasConstantParameters(const pattern::Found& m) const;
  /// For the right factor of a MatMul: the axis of the integers along which the product sums.
  size_t depthAxis(const pattern::Found& m) const { return m.has(transposed) ? 1 : 0; }

  pattern::Pattern integers = pattern::constant();
  pattern::Pattern scale = pattern::any();
  pattern::Pattern zeroPoint = pattern::any();
  /// A DequantizeLinear of those three that is proved to be valid.
  pattern::Pattern dequantized;
  /// Its result as a transposed matrix, which is what the expansion of a Gemm multiplies by.
  pattern::Pattern transposed;
  /// Either of the two.
  pattern::Pattern factor;
};

const DequantizedWeights& dequantizedWeights();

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
/// weights, whose sums fit int32. `report` is told why a product of dequantised operands is not
/// one.
std::optional<QuantizedFactors> quantizedFactorsOf(Rewriter& rewriter, const Node& node,
                                                   NearMisses* report);

/// If the node dequantises an int32 bias, this gives the same as arithmetic that constant folding
/// evaluates, since the floats take no more memory than the integers. Otherwise it is omitted.
Value dequantizedBias(Rewriter& rewriter, const Node& node);

}  // namespace heddle
