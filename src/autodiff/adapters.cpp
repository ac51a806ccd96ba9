#include "autodiff/adapters.h"

#include <algorithm>

#include "graph/expressions.h"
#include "passes/core/rewriter.h"
#include "passes/freeze/freeze.h"

namespace heddle {
namespace {

/// Gives the node that computes an operand, if that is the operator `op`. Null passes through.
struct Behind {
  const Node* operator()(const Node* of, size_t index, const char* op) const {
    return of != nullptr ? producerOf(graph, of->input(index), op) : nullptr;
  }

  const Graph& graph;
};

Value timesIntegers(Value x, Value weights, Value scale, Value zeroPoint) {
  return matmul(x, emit("DequantizeLinear", {weights, scale, zeroPoint}, {{"axis", -1}}));
}

/// `quantize` writes Cast(MatMulInteger(QuantizeLinear(x / step), weights)) * scales * step. If it
/// rounds x - low instead, it adds low * (the sums of the weights); see quantize/operators.cpp.
Values readFloatRows(Rewriter& rewriter, const Node& node) {
  const Graph& graph = rewriter.source();
  const Behind behind{graph};
  const bool isShifted = node.is("Add");
  if (!isShifted && !node.is("Mul")) return {};
  const Node* stepped = isShifted ? behind(&node, 0, "Mul") : &node;
  const Node* scaled = behind(stepped, 0, "Mul");
  const Node* product = behind(behind(scaled, 0, "Cast"), 0, "MatMulInteger");
  const Node* rounding = behind(product, 0, "QuantizeLinear");
  const Node* rows = behind(rounding, 0, "Div");
  if (rows == nullptr || rows->input(1) != stepped->input(1) ||
      product->input(2) != rounding->input(2) || product->input(3) != kNoValue) {
    return {};
  }
  const Tensor& unit = graph.value(rounding->input(1)).constant;
  if (!unit || unit.size() != 1 || unit.doubleAt(0) != 1 ||
      graph.value(scaled->input(1)).constant.rank() != 1) {
    return {};
  }
  if (isShifted) {
    rows = behind(rows, 0, "Sub");
    const Node* shift = behind(&node, 1, "Mul");
    if (rows == nullptr || shift == nullptr || shift->input(0) != rows->input(1) ||
        !graph.value(shift->input(1)).isConstant()) {
      return {};
    }
  }
  return {timesIntegers(rewriter[rows->input(0)], rewriter[product->input(1)],
                        rewriter[scaled->input(1)], {})};
}

/// ONNX Runtime's quantiser writes Cast(MatMulInteger(x, weights)) * (x's scale * weights' scale),
/// and its optimiser makes one of two operators of that.
Values readFloatActivations(Rewriter& rewriter, const Node& node) {
  if (Values product = readFloatRows(rewriter, node); !product.empty()) return product;
  const Graph& graph = rewriter.source();
  const auto operand = [&](const Node* of, size_t index) { return rewriter[of->input(index)]; };
  const Behind behind{graph};
  const auto biased = [&](Value y, size_t bias) -> Values {
    return {node.input(bias) != kNoValue ? y + operand(&node, bias) : y};
  };
  if (node.is("com.microsoft.DynamicQuantizeMatMul")) {
    const Values in = rewriter.inputsOf(node);
    return biased(timesIntegers(in[0], in[1], in[2], operand(&node, 3)), 4);
  }
  const bool isFused = node.is("com.microsoft.MatMulIntegerToFloat");
  if (!isFused && !node.is("Mul")) return {};
  const Node* product = isFused ? &node : behind(behind(&node, 0, "Cast"), 0, "MatMulInteger");
  const Node* scales = isFused ? &node : behind(&node, 1, "Mul");
  const Node* rounding = behind(product, 0, "DynamicQuantizeLinear");
  const size_t firstScale = isFused ? 2 : 0;
  const size_t firstZero = isFused ? 4 : 2;
  if (rounding == nullptr || scales == nullptr ||
      scales->input(firstScale) != rounding->output(1) ||
      product->input(firstZero) != rounding->output(2)) {
    return {};
  }
  return biased(timesIntegers(operand(rounding, 0), operand(product, 1),
                              operand(scales, firstScale + 1), operand(product, firstZero + 1)),
                6);
}

/// The constant that a factor is made from, or kNoValue.
ValueId constantBehind(const Graph& graph, ValueId id) {
  while (const Node* node = graph.producer(id)) {
    if (!listsWord("Transpose Cast Identity DequantizeLinear", node->op->name)) break;
    id = node->input(0);
  }
  return graph.value(id).isConstant() ? id : kNoValue;
}

/// The value that an output is a plain function of, element by element or row by row.
ValueId sourceOfOutput(const Graph& graph, ValueId id) {
  while (const Node* node = graph.producer(id)) {
    if (!node->op->has(kView) && !node->op->has(kElementwise) &&
        !listsWord("Cast Identity Softmax LogSoftmax", node->op->name)) {
      break;
    }
    const auto varies = [&](ValueId input) {
      return input != kNoValue && isFloat(graph.value(input).type.dtype) &&
             constantBehind(graph, input) == kNoValue;
    };
    if (std::ranges::count_if(node->inputs, varies) != 1) break;
    id = *std::ranges::find_if(node->inputs, varies);
  }
  return id;
}

Value flippedIf(bool flips, Value matrix) { return flips ? transpose(matrix, {1, 0}) : matrix; }

/// The form is the one that freezing merges; see mergeAdapters.
Value adapted(Rewriter& rewriter, const Node& node, const Adapter& adapter, double scale) {
  Builder& builder = rewriter.builder();
  const Values in = rewriter.inputsOf(node);
  const bool isGemm = node.is("Gemm");
  const Attributes& attributes = node.attributes;
  const Value x = flippedIf(isGemm && attributes.flag("transA"), in[0]);
  const auto factor = [&](Value matrix) { return cast(transpose(matrix, {1, 0}), x.dtype()); };
  const auto times = [](Value value, double number) {
    return number == 1 ? value : value * number;
  };
  const Value change = matmul(matmul(x, factor(builder.variable(adapter.down))),
                              factor(times(builder.variable(adapter.up), scale)));
  if (!isGemm) return rewriter.copy(node, in)[0] + change;
  const Value y = times(matmul(x, flippedIf(attributes.flag("transB"), in[1])) + change,
                        attributes.real("alpha"));
  return node.input(2) != kNoValue ? y + times(in[2], attributes.real("beta")) : y;
}

}  // namespace

Graph withFloatActivations(const Graph& graph) {
  return describedLike(graph, rewrite(graph, readFloatActivations));
}

std::vector<WeightProduct> findWeightProducts(const Graph& graph) {
  std::vector<bool> isHead(graph.values().size());
  for (const GraphOutput& output : graph.outputs())
    isHead[sourceOfOutput(graph, output.value)] = true;

  std::vector<WeightProduct> products;
  for (const Node& node : graph.nodes()) {
    const bool isPacked = node.is("com.microsoft.MatMulNBits");
    if (!isPacked && !node.is("MatMul") && !node.is("Gemm")) continue;
    const ValueId weight = constantBehind(graph, node.input(1));
    if (weight == kNoValue || !isFloat(graph.value(node.output()).type.dtype)) continue;
    const Attributes& attributes = node.attributes;
    const Shape shape = isPacked ? Shape{attributes.integer("K"), attributes.integer("N")}
                                 : graph.value(node.input(1)).type.fixedShape().value_or(Shape());
    if (shape.size() != 2) continue;
    const size_t first = attributes.integerOr("transB", 0) != 0 ? 1 : 0;
    products.push_back({&node, weight, shape[first], shape[1 - first], isHead[node.output()]});
  }
  return products;
}

Graph addAdapters(const Graph& graph, std::span<const Adapter> adapters, double scale) {
  const auto visit = [&](Rewriter& rewriter, const Node& node) -> Values {
    const auto adapter = std::ranges::find(adapters, node.output(), &Adapter::product);
    if (adapter == adapters.end()) return {};
    return {adapted(rewriter, node, *adapter, scale)};
  };
  return describedLike(graph, rewrite(graph, visit, Visits::AllNodes));
}

}  // namespace heddle
