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

}  // namespace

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
  const Node* right = graph.producer(node.input(1));
  // Gemm's expansion transposes the weights after they have been dequantised.
  const bool transposed = right != nullptr && right->is("Transpose") && node.is("MatMul") &&
                          right->resolution == Resolution::Static &&
                          graph.value(right->output()).type.shape.value().size() == 2 &&
                          permutationOf(*right, 2) == Ints{1, 0};
  if (transposed) right = graph.producer(right->input(0));
  if (!convertsWholeTensor(graph, left, "DequantizeLinear") ||
      !convertsBytes(graph, right, "DequantizeLinear")) {
    return {};
  }
  const Tensor* weights = rewriter.constant(right->input(0));
  if (weights == nullptr || weights->size() == 0) return {};
  if (node.is("MatMul") && weights->rank() != 2) return {};
  const size_t columnAxis = node.is("Conv") || transposed ? 0 : 1;
  if (weights->size() / static_cast<size_t>(weights->shape()[columnAxis]) > kSafeDepth) return {};

  Value scale = rewriter[right->input(1)];
  Value zeroPoint = rewriter[right->input(2)];
  if (hasOneElement(scale.info())) {
    scale = asScalar(scale);
    zeroPoint = asScalar(zeroPoint);
  } else if (right->attributes.flag("block_size") ||
             normalizeAxis(right->attributes.integer("axis"), weights->rank()) != columnAxis) {
    return {};
  }
  const Value integers = rewriter[right->input(0)];
  return QuantizedFactors{
      rewriter[left->input(0)], transposed ? transpose(integers, {1, 0}) : integers,
      asScalar(rewriter[left->input(2)]), zeroPoint, asScalar(rewriter[left->input(1)]) * scale};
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
