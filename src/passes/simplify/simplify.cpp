#include <algorithm>

#include "graph/expressions.h"
#include "passes/core/rewriter.h"
#include "passes/layout/permutation.h"
#include "passes/layout/rearrangement.h"
#include "passes/passes.h"

namespace heddle {
namespace {

bool isAll(const ValueInfo& value, double number) {
  const Tensor& tensor = value.constant;
  return tensor && tensor.size() <= kMaxRank &&
         std::ranges::all_of(tensor.toDoubles(), [&](double element) { return element == number; });
}

/// The operand that a node gives back as it is; kNoValue if there is none.
ValueId passedThrough(const Graph& graph, const Node& node) {
  const auto isOne = [&](size_t input) { return isAll(graph.value(node.inputs[input]), 1); };
  const ValueId operand = node.input(node.is("Mul") && isOne(0) ? 1 : 0);
  if (operand == kNoValue || graph.value(operand).type != graph.value(node.output()).type) {
    return kNoValue;
  }
  const bool passes = node.op->has(kView) || node.is("Identity") || node.is("Cast") ||
                      node.is("Expand") || (node.is("Concat") && node.inputs.size() == 1) ||
                      (node.is("Slice") && (node.inputs.size() < 5 || isOne(4))) ||
                      (node.is("Mul") && (isOne(0) || isOne(1))) ||
                      ((node.is("Div") || node.is("Pow")) && isOne(1));
  return passes ? operand : kNoValue;
}

/// The same view without shape arithmetic, or as a shorter chain; else omitted.
Value directView(const Values& inputs, Value view) {
  if (const Value shorter = rearrangeDirectly(inputs[0], view.shape())) return shorter;
  const bool computed = inputs.size() > 1 && !inputs[1].info().isConstant();
  return computed ? viewAs(inputs[0], view.shape()) : Value();
}

/// Exporters of einsum flatten two stacks of matrices to three axes, multiply them, and restore the
/// stack. Given that product and the restored shape, this multiplies the stacks as they were.
Value unflattenedProduct(Value flat, const Dims& shape) {
  if (flat.producer()->resolution != Resolution::Static) return {};
  const Value left = flat.operand(0);
  const Value right = flat.operand(1);
  if (left.rank() != 3 || right.rank() != 3 || left.dim(0) != right.dim(0)) return {};

  for (size_t count = 2; count + 2 <= shape.size(); ++count) {
    const std::span<const Dim> stack = std::span(shape).first(count);
    if (product(stack) != left.dim(0) || shape[count] != left.dim(1) ||
        shape[count + 1] != right.dim(2)) {
      continue;
    }
    const auto unflattened = [&](Value factor) {
      Dims whole(stack.begin(), stack.end());
      whole.insert(whole.end(), {factor.dim(1), factor.dim(2)});
      return rearrangeDirectly(factor, whole);
    };
    const Value lefts = unflattened(left);
    const Value rights = lefts ? unflattened(right) : Value();
    return rights ? viewAs(matmul(lefts, rights), shape) : Value();
  }
  return {};
}

/// Whether the operand is a matrix product that nothing else reads.
bool ownsProduct(Rewriter& rewriter, const Node& node) {
  return rewriter[node.input(0)].producer("MatMul") != nullptr &&
         rewriter.uses().readers(node.input(0)).size() == 1 &&
         !rewriter.uses().isOutput(node.input(0));
}

Values simplifyNode(Rewriter& rewriter, const Node& node) {
  const Values inputs = rewriter.inputsOf(node);
  if (node.is("Transpose")) {
    const Value once = transposeLike(inputs[0], node);
    const Value shorter = shortenChain(once);
    return {shorter ? shorter : once};
  }

  Values results = rewriter.copy(node, inputs);
  // A node that still has a condition to check has to stay, to check it.
  const Graph& graph = rewriter.builder().graph();
  const bool proved = graph.nodes().back().resolution == Resolution::Static;
  if (results.size() != 1 || !(proved || node.is("Identity"))) return results;
  const ValueId same = passedThrough(graph, graph.nodes().back());
  if (same != kNoValue) return {Value(rewriter.builder(), same)};
  if (!node.op->has(kView)) return results;
  const Dims shape = results[0].shape();
  Value direct = ownsProduct(rewriter, node) ? unflattenedProduct(inputs[0], shape) : Value();
  if (!direct) direct = directView(inputs, results[0]);
  return direct ? Values{direct} : results;
}

/// Whether simplifying could start at this node.
bool maySimplify(const Graph& graph, const Node& node) {
  const auto rearranges = [](const Node* other) {
    return other != nullptr && (other->op->has(kView) || other->is("Transpose"));
  };
  if (!rearranges(&node)) return passedThrough(graph, node) != kNoValue;
  const Node* before = graph.producer(node.input(0));
  const bool restoresStack = before != nullptr && before->is("MatMul") && node.op->has(kView) &&
                             rearranges(graph.producer(before->input(1)));
  return rearranges(before) || restoresStack ||
         graph.value(node.input(0)).type == graph.value(node.output()).type ||
         (node.input(1) != kNoValue && !graph.value(node.input(1)).isConstant());
}

}  // namespace

Graph simplify(Graph graph) {
  if (!anyNode(graph, maySimplify)) return graph;
  return rewrite(std::move(graph), simplifyNode);
}

}  // namespace heddle
