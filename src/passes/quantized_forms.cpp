#include "passes/quantized_forms.h"

#include <algorithm>

#include "graph/expressions.h"
#include "passes/permutation.h"

namespace heddle {
namespace {

/// Up to this depth, no sum of products of 8-bit differences leaves int32.
constexpr size_t kSafeDepth = INT32_MAX / (255 * 255);

bool hasOneElement(const ValueInfo& value) {
  return value.type.shape && product(*value.type.shape) == 1;
}

/// Whether the node quantises or dequantises between float32 and bytes, and is proved to be valid.
bool convertsBytes(const Graph& graph, const Node* node, std::string_view op) {
  if (node == nullptr || !node->is(op) || node->resolution != Resolution::Static) return false;
  const auto dtype = [&](ValueId id) { return graph.value(id).type.dtype; };
  const bool quantizes = op == "QuantizeLinear";
  if (quantizes && node->attributes.flag("precision")) return false;
  return dtype(node->input(1)) == DType::Float32 &&
         dtype(quantizes ? node->input(0) : node->output()) == DType::Float32 &&
         isByte(dtype(quantizes ? node->output() : node->input(0)));
}

bool isProved(const Graph& /*graph*/, const Node& node) {
  return node.resolution == Resolution::Static;
}

bool transposesMatrix(const Graph& graph, const Node& node) {
  return graph.value(node.output()).type.dims().size() == 2 && permutationOf(node, 2)[0] == 1;
}

/// The factors of a product whose left operand is `left`, and whose weights have been matched.
std::optional<QuantizedFactors> factorsOf(const pattern::Match& m, const Node& left, bool isConv) {
  const DequantizedWeights& weights = dequantizedWeights();
  const Node& right = m.node(weights.dequantized);
  const Tensor& stored = m.info(weights.integers).constant;
  if (!convertsBytes(m.graph(), &right, "DequantizeLinear") || stored.size() == 0 ||
      (!isConv && stored.rank() != 2)) {
    return {};
  }
  const size_t columnAxis = isConv ? 0 : 1 - weights.depthAxis(m);
  if (stored.size() / static_cast<size_t>(stored.shape()[columnAxis]) > kSafeDepth) return {};

  Value scale = m[weights.scale];
  Value zeroPoint = m[weights.zeroPoint];
  if (hasOneElement(scale.info())) {
    scale = asScalar(scale);
    zeroPoint = asScalar(zeroPoint);
  } else if (right.attributes.flag("block_size") ||
             normalizeAxis(right.attributes.integer("axis"), stored.rank()) != columnAxis) {
    return {};
  }
  const Values operands = m.rewriter().inputsOf(left);
  const Value integers = m[weights.integers];
  return QuantizedFactors{
      operands[0], m.has(weights.transposed) ? transpose(integers, {1, 0}) : integers,
      asScalar(m.rewriter()[left.input(2)]), zeroPoint, asScalar(operands[1]) * scale};
}

}  // namespace

DequantizedWeights::DequantizedWeights()
    : dequantized(pattern::op("DequantizeLinear", {integers, scale, zeroPoint}, isProved)),
      transposed(pattern::op("Transpose", {dequantized}, transposesMatrix)),
      factor(pattern::anyOf({transposed, dequantized})) {}

bool DequantizedWeights::hasConstantParameters(const pattern::Found& m) const {
  return m.info(scale).isConstant() && (!m.has(zeroPoint) || m.info(zeroPoint).isConstant());
}

const DequantizedWeights& dequantizedWeights() {
  static const DequantizedWeights kWeights;
  return kWeights;
}

bool hasQuantizedNodes(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node& node) {
    return node.is("MatMulInteger") || node.is("ConvInteger") || node.is("QuantizeLinear") ||
           node.is("DequantizeLinear") || node.is("DynamicQuantizeLinear");
  });
}

bool convertsWholeTensor(const Graph& graph, const Node* node, std::string_view op) {
  return convertsBytes(graph, node, op) && hasOneElement(graph.value(node->input(1)));
}

Value asScalar(Value value) { return value && value.rank() > 0 ? reshape(value, {}) : value; }

Value unlessZero(Value zeroPoint) {
  if (!zeroPoint || !zeroPoint.info().isConstant()) return zeroPoint;
  const auto bytes = zeroPoint.info().constant.elements<uint8_t>();
  return std::ranges::all_of(bytes, std::logical_not()) ? Value() : zeroPoint;
}

std::optional<QuantizedFactors> quantizedFactorsOf(Rewriter& rewriter, const Node& node) {
  if (!node.is("Conv") && !node.is("MatMul")) return {};
  const Graph& graph = rewriter.source();
  const Node* left = graph.producer(node.input(0));
  if (!convertsWholeTensor(graph, left, "DequantizeLinear")) return {};
  std::optional<QuantizedFactors> factors;
  pattern::matches(graph, node.input(1), dequantizedWeights().factor,
                   [&](const pattern::Found& found) {
                     factors = factorsOf({found, rewriter}, *left, node.is("Conv"));
                     return factors.has_value();
                   });
  return factors;
}

Value dequantizedBias(Rewriter& rewriter, const Node& node) {
  if (!node.is("DequantizeLinear") || node.resolution != Resolution::Static) return {};
  const Tensor& x = rewriter.source().value(node.input(0)).constant;
  if (x.dtype() != DType::Int32 || x.rank() != 1 || node.attributes.flag("block_size") ||
      rewriter.source().value(node.output()).type.dtype != DType::Float32) {
    return {};
  }
  const auto real = [&](size_t index) {
    const Value value = cast(rewriter[node.input(index)], DType::Float32);
    return hasOneElement(value.info()) && index > 0 ? asScalar(value) : value;
  };
  return (node.input(2) != kNoValue ? real(0) - real(2) : real(0)) * real(1);
}

}  // namespace heddle
