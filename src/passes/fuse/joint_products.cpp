#include "passes/fuse/joint_products.h"

#include <algorithm>

#include "graph/expressions.h"

namespace heddle {
namespace {

constexpr size_t kGroupIndices = 4;

bool isBlockQuantized(const Node& node) { return node.is("com.microsoft.MatMulNBits"); }

bool hasConstantWeights(const Graph& graph, const Node& node) {
  const auto isConstant = [&](ValueId id) {
    return id == kNoValue || (graph.value(id).isConstant() && graph.value(id).constant.size() > 0);
  };
  if (node.resolution != Resolution::Static ||
      graph.value(node.output()).type.dtype != DType::Float32 || node.inputs.size() < 2 ||
      !std::ranges::all_of(std::span(node.inputs).subspan(1), isConstant)) {
    return false;
  }
  if (isBlockQuantized(node)) return node.input(kGroupIndices) == kNoValue;
  const Tensor& weights = graph.value(node.input(1)).constant;
  const auto runsAlongColumns = [&](ValueId id) {
    return id == kNoValue || graph.value(id).constant.shape() == Shape{weights.dim(1)};
  };
  return (node.is("MatMul") || node.is("com.microsoft.DynamicQuantizeMatMul")) &&
         weights.rank() == 2 &&
         std::ranges::all_of(std::span(node.inputs).subspan(2), runsAlongColumns);
}

bool areAlike(const Graph& graph, const Node& a, const Node& b) {
  const auto dtypeOf = [&](const Node& node, size_t input) {
    return node.input(input) == kNoValue ? DType::Undefined
                                         : graph.value(node.input(input)).type.dtype;
  };
  for (size_t input = 1; input < std::max(a.inputs.size(), b.inputs.size()); ++input) {
    if (dtypeOf(a, input) != dtypeOf(b, input)) return false;
  }
  return a.op == b.op && a.input(0) == b.input(0) &&
         Attributes(a.attributes).erase("N") == Attributes(b.attributes).erase("N");
}

/// Joins matrices or vectors along the axis that has their columns.
Value joinColumns(Values parts, int64_t axis, Columns order) {
  if (order == Columns::OneAfterAnother) return concat(parts, axis);
  Shape shape = toInts(parts[0].shape()).value();
  shape[static_cast<size_t>(axis)] *= std::ssize(parts);
  for (Value& part : parts) part = unsqueeze(part, {axis + 1});
  return reshape(concat(parts, axis + 1), {parts[0].builder().ints(shape)});
}

}  // namespace

bool canJoin(const Graph& graph, ProductNodes products, size_t maxBytes) {
  uint64_t bytes = 0;
  for (const Node* node : products) {
    if (!hasConstantWeights(graph, *node) || !areAlike(graph, *products[0], *node)) return false;
    bytes += graph.value(node->input(1)).constant.bytes();
  }
  return bytes <= maxBytes;
}

JointProduct joinProducts(Rewriter& rewriter, ProductNodes products, Columns order) {
  const Node& first = *products[0];
  const bool hasBlocks = isBlockQuantized(first);
  JointProduct joint{rewriter.inputsOf(first), first.attributes};
  for (size_t input = 1; input < joint.operands.size(); ++input) {
    if (!joint.operands[input]) continue;
    Values parts;
    for (const Node* node : products) {
      const Value part = rewriter[node->input(input)];
      // Each operand of MatMulNBits has a row for each column, whatever its shape.
      parts.push_back(hasBlocks ? reshape(part, {node->attributes.integer("N"), -1}) : part);
    }
    const int64_t axis = hasBlocks || input > 1 ? 0 : 1;
    joint.operands[input] = joinColumns(std::move(parts), axis, order);
  }
  if (hasBlocks) joint.attributes.set("N", joint.operands[1].dim(0).value());
  return joint;
}

}  // namespace heddle
