#include "cpu/lower/half_storage.h"

#include <algorithm>

#include "base/lazy.h"
#include "cpu/matmul/half_weights.h"
#include "graph/expressions.h"
#include "ops/nn/fused_attention.h"
#include "passes/core/rewriter.h"

namespace heddle::cpu {
namespace {

void tiedLookUpShape(ShapeCall& call) {
  Dims shape = call.shape(1);
  shape.push_back(call.dim(0, 1));
  call.setShape(shape);
}

bool isTied(const Graph& graph, const HalfMatrix& table) {
  const auto multiplies = [&](const Graph& /*graph*/, const Node& node) {
    return node.is("MatMul") && halvesOf(graph.value(node.input(1)).constant) &&
           HalfMatrix::of(graph.value(node.input(1)).constant).isSameAs(table.flipped());
  };
  return table && anyNode(graph, multiplies) && table.isPackable();
}

Values lowerLookUp(Rewriter& rewriter, const Node& node) {
  static const OpRef kOp = makeOp({.name = std::string(kTiedLookUp),
                                   .signature = "table:float16, indices:index -> rows:float32",
                                   .attributes = "axis:int=0",
                                   .shape = tiedLookUpShape});
  if (!node.is("Gather")) return {};
  const Tensor table = rewriter.source().value(node.input(0)).constant;
  const Tensor halves = table.dtype() == DType::Float16 ? table : halvesOf(table);
  const bool tied =
      node.attributes.integer("axis") == 0 && isTied(rewriter.source(), HalfMatrix::of(table));
  if (!tied && !halvesOf(table)) return {};
  Builder& builder = rewriter.builder();
  const Values operands{builder.constant(halves), rewriter[node.input(1)]};
  const Values rows = tied ? builder.add(kOp, operands, {}) : builder.addCopy(node, operands);
  return {cast(rows[0], table.dtype())};
}

/// The float16 value that this one is the widening of; else omitted.
Value beforeWidening(Value value) {
  const bool isWidened = producerOf(value, "Cast") != nullptr && value.dtype() == DType::Float32 &&
                         value.operand().dtype() == DType::Float16;
  return isWidened ? value.operand() : Value();
}

bool extendsHalfCache(const Graph& graph, const Node& node) {
  if (!node.is(ops::kAppendToCache)) return false;
  const Node* widening = producerOf(graph, node.input(ops::kPast), "Cast");
  if (widening == nullptr) return false;
  const ValueInfo& past = graph.value(widening->input(0));
  return past.isInput() && past.type.dtype == DType::Float16 &&
         graph.value(node.output()).type.dtype == DType::Float32 &&
         ops::HeadView::of(node.attributes, ops::kPast).isLengthMajor();
}

Values lowerHalfCache(Rewriter& rewriter, const Node& node) {
  Values operands = rewriter.inputsOf(node);
  if (extendsHalfCache(rewriter.source(), node)) {
    operands[ops::kPast] = operands[ops::kPast].operand();
    return {cast(ops::appendToCache(operands, node.attributes), DType::Float32)};
  }
  if (node.is("Cast") && node.attributes.dtype("to") == DType::Float16) {
    if (const Value halves = beforeWidening(operands[0])) return {halves};
  }
  if (!node.is(ops::kFusedAttention)) return {};
  for (const size_t input : {ops::kKeys, ops::kValues}) {
    operands[input] = beforeWidening(operands[input]);
    if (producerOf(operands[input], ops::kAppendToCache) == nullptr) return {};
  }
  return {ops::fusedAttention(operands, node.attributes)};
}

}  // namespace

Graph lowerHalfLookUps(Graph graph) { return rewrite(std::move(graph), lowerLookUp); }

Graph lowerHalfCaches(Graph graph) {
  if (!anyNode(graph, extendsHalfCache)) return graph;
  return rewrite(std::move(graph), lowerHalfCache);
}

}  // namespace heddle::cpu
