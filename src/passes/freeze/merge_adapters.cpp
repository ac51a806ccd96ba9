#include "graph/expressions.h"
#include "passes/core/rewriter.h"
#include "passes/passes.h"

namespace heddle {
namespace {

/// The MatMul by a constant matrix that gives this value to its only reader; else null.
const Node* productByMatrix(const Rewriter& rewriter, ValueId id) {
  const Node* node = producerOf(rewriter.source(), id, "MatMul");
  if (node == nullptr || rewriter.uses().onlyReader(id) == kNoNode) return nullptr;
  const ValueInfo& right = rewriter.source().value(node->input(1));
  return right.isConstant() && right.type.dims().size() == 2 ? node : nullptr;
}

Values mergeAdapter(Rewriter& rewriter, const Node& node) {
  if (!node.is("Add")) return {};
  const Node* base = productByMatrix(rewriter, node.input(0));
  const Node* up = productByMatrix(rewriter, node.input(1));
  if (base == nullptr || up == nullptr) return {};
  const Node* down = producerOf(rewriter.source(), up->input(0), "MatMul");
  if (down == nullptr || down->input(0) != base->input(0)) return {};
  const auto matrixOf = [&](const Node* product) -> const ValueInfo& {
    return rewriter.source().value(product->input(1));
  };
  if (!matrixOf(down).isConstant() || matrixOf(down).type.dims().size() != 2 ||
      !isFloat(matrixOf(base).type.dtype) ||
      matrixOf(base).type.dims()[1] != matrixOf(up).type.dims()[1]) {
    return {};
  }
  // As one node, since folding leaves a product that is much larger than its operands.
  const Value merged =
      emit("Gemm", {rewriter[down->input(1)], rewriter[up->input(1)], rewriter[base->input(1)]});
  return {matmul(rewriter[base->input(0)], merged)};
}

}  // namespace

Graph mergeAdapters(Graph graph) { return rewrite(std::move(graph), mergeAdapter); }

}  // namespace heddle
