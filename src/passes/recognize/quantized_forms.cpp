#include "passes/recognize/quantized_forms.h"

#include <algorithm>

#include "graph/expressions.h"
#include "passes/layout/permutation.h"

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

/// Why integers cannot stand for the matched weights of a product, or null if they can.
const char* obstacleIn(const pattern::Found& m, bool isConv) {
  const DequantizedWeights& weights = dequantizedWeights();
  const Node& right = m.node(weights.dequantized);
  const Tensor& stored = m.info(weights.integers).constant;
  if (!convertsBytes(m.graph(), &right, "DequantizeLinear")) {
    return "the weights are not bytes with float32 scales";
  }
  if (stored.size() == 0 || (!isConv && stored.rank() != 2)) {
    return "the weights are empty, or are not one matrix";
  }
  const size_t columnAxis = isConv ? 0 : 1 - weights.depthAxis(m);
  if (stored.size() / static_cast<size_t>(stored.shape()[columnAxis]) > kSafeDepth) {
    return "its sums could overflow int32";
  }
  if (!hasOneElement(m.info(weights.scale)) &&
      (right.attributes.flag("block_size") ||
       normalizeAxis(right.attributes.integer("axis"), stored.rank()) != columnAxis)) {
    return "the scales of the weights are not by output channel";
  }
  return nullptr;
}

/// The factors of a product whose left operand is `left`, and whose weights have been matched.
QuantizedFactors factorsOf(const pattern::Match& m, const Node& left) {
  const DequantizedWeights& weights = dequantizedWeights();
  Value scale = m[weights.scale];
  Value zeroPoint = m[weights.zeroPoint];
  if (hasOneElement(scale.info())) {
    scale = asScalar(scale);
    zeroPoint = asScalar(zeroPoint);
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

Value asScalar(Value value) {
  if (!value || value.rank() == 0) return value;
  const Tensor constant = value.info().constant;
  return constant.size() == 1 ? value.builder().constant(constant.reshaped({}))
                              : reshape(value, {});
}

Value unlessZero(Value zeroPoint) {
  if (!zeroPoint || !zeroPoint.info().isConstant()) return zeroPoint;
  const auto bytes = zeroPoint.info().constant.elements<uint8_t>();
  return std::ranges::all_of(bytes, std::logical_not()) ? Value() : zeroPoint;
}

Value lessZeroPoint(Value floats, Value zeroPoint) {
  return zeroPoint ? floats - cast(zeroPoint, DType::Float32) : floats;
}

bool picksElements(const Node& node) {
  if (node.is("MaxPool")) return node.outputs.size() == 1;
  if (!node.is("Resize")) return node.op->has(kMovesData) && !node.attributes.has("reduction");
  return node.attributes.string("mode") == "nearest" &&
         node.attributes.string("coordinate_transformation_mode") != "tf_crop_and_resize";
}

std::optional<QuantizedFactors> quantizedFactorsOf(Rewriter& rewriter, const Node& node,
                                                   NearMisses* report) {
  const bool isConv = node.is("Conv");
  if (!isConv && !node.is("MatMul")) return {};
  const Graph& graph = rewriter.source();
  const Node* left = producerOf(graph, node.input(0), "DequantizeLinear");
  // A MatMul of quantised weights alone has been reported by formWeightOnlyProducts.
  if (left == nullptr && !isConv) return {};

  std::optional<QuantizedFactors> factors;
  const char* reason = left != nullptr ? "the second operand is not constant integers" : nullptr;
  pattern::matches(graph, node.input(1), dequantizedWeights().factor,
                   [&](const pattern::Found& found) {
                     reason = convertsWholeTensor(graph, left, "DequantizeLinear")
                                  ? obstacleIn(found, isConv)
                                  : "the activations are not bytes with one float32 scale";
                     if (reason == nullptr) factors = factorsOf({found, rewriter}, *left);
                     return true;
                   });
  if (reason != nullptr)
    reportNearMiss(report, isConv ? "IntegerConv" : "IntegerMatMul", node, reason);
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
