#include <algorithm>
#include <optional>

#include "graph/expressions.h"
#include "ops/nn/fused_attention.h"
#include "passes/core/rewriter.h"
#include "passes/layout/columns.h"
#include "passes/layout/heads.h"
#include "passes/layout/permutation.h"

namespace heddle {
namespace {

using ops::HeadView;

/// An operand, as a view of an earlier value.
struct Viewed {
  Value source;
  HeadView view;
};

/// The permutation of a node that is a Transpose of whole rows of rank 4.
std::optional<Ints> rowPermutation(const Graph& graph, const Node* node) {
  if (node == nullptr || !node->is("Transpose") ||
      graph.value(node->output()).type.dims().size() != 4) {
    return std::nullopt;
  }
  const Ints permutation = permutationOf(*node, 4);
  return permutation[3] == 3 ? std::optional(permutation) : std::nullopt;
}

HeadView viewThrough(const Ints& permutation) {
  HeadView view;
  std::copy_n(permutation.begin(), view.axes.size(), view.axes.begin());
  return view;
}

/// If [batch, length, heads, size] was cut from wider rows, views it as some heads of those rows.
Viewed throughCut(const Viewed& operand) {
  const Node* reshaping = producerOf(operand.source);
  if (reshaping == nullptr || !reshaping->op->has(kView)) return operand;
  Dims heads = operand.source.shape();
  std::array<size_t, 3> axes = operand.view.axes;
  // With one head or one position, the Transpose between the two has become part of the reshape.
  if (axes == HeadView().axes && (heads[1] == 1 || heads[2] == 1)) {
    std::swap(heads[1], heads[2]);
    axes = {0, 2, 1};
  }
  const Value part = operand.source.operand();
  const std::optional<int64_t> first = firstColumnOf(part.builder().graph(), part.id());
  if (axes[1] != 2 || !first || !heads[2].isConstant() || !heads[3].isConstant() || heads[3] == 0 ||
      part.type().shape != Dims{heads[0], heads[1], heads[2] * heads[3]}) {
    return operand;
  }
  const Value whole = part.operand();
  const int64_t size = heads[3].value();
  if (*first % size != 0 || whole.dim(2).value() % size != 0) return operand;
  return {reshape(whole, {shapeOf(whole, 0, 2), whole.dim(2).value() / size, size}),
          {axes, *first / size, heads[2].value()}};
}

/// Looks through a Transpose of whole rows, and through the widening of its result from float16.
Viewed throughTranspose(Value operand) {
  const bool isWidened =
      producerOf(operand, "Cast") != nullptr && operand.operand().dtype() == DType::Float16;
  const Node* node = producerOf(isWidened ? operand.operand() : operand);
  const std::optional<Ints> permutation = rowPermutation(operand.builder().graph(), node);
  if (!permutation) return {operand, {}};
  return {cast(Value(operand.builder(), node->input(0)), operand.dtype()),
          viewThrough(*permutation)};
}

/// The value of which `part` is one index of the first axis, and that index.
std::optional<std::pair<Value, int64_t>> stackBehind(Value part) {
  Builder& builder = part.builder();
  const Node* node = producerOf(part);
  if (node != nullptr && node->op->has(kView)) {
    const Value piece = part.operand();
    node = producerOf(piece, "Split");
    if (node == nullptr || node->attributes.integer("axis") != 0) return {};
    Dims shape = part.shape();
    shape.insert(shape.begin(), 1);
    const auto isOne = [&](ValueId output) { return Value(builder, output).shape() == shape; };
    if (!std::ranges::all_of(node->outputs, isOne)) return {};
    return std::pair(piece.operand(),
                     std::ranges::find(node->outputs, piece.id()) - node->outputs.begin());
  }
  if (node == nullptr || !node->is("Gather") || node->attributes.integer("axis") != 0) return {};
  const Tensor& index = part.operand(1).info().constant;
  if (!index || index.rank() != 0) return {};
  return std::pair(part.operand(), index.intAt(0));
}

/// Some models project to [batch, length, parts, heads, size], move the parts to the front, and
/// pick queries, keys and values by index. This views such a part as some heads of the projection.
std::optional<Viewed> throughStack(Value operand) {
  const auto stack = stackBehind(operand);
  const Node* node = stack ? producerOf(stack->first, "Transpose") : nullptr;
  if (node == nullptr || permutationOf(*node, 5) != Ints{2, 0, 3, 1, 4}) return {};
  const Value whole = stack->first.operand();
  const std::optional<Ints> sizes = toInts(std::span(whole.shape()).subspan(2));
  if (!sizes || stack->second < 0 || stack->second >= sizes->front()) return {};
  const int64_t heads = (*sizes)[1];
  return Viewed{
      reshape(whole, {shapeOf(whole, 0, 2), checkedMultiply(sizes->front(), heads), sizes->back()}),
      {{0, 2, 1}, stack->second * heads, heads}};
}

Viewed headsBehind(Value operand) {
  const std::optional<Viewed> stacked = throughStack(operand);
  return stacked ? *stacked : throughCut(throughTranspose(operand));
}

void absorb(const Viewed& viewed, size_t input, Values& operands, Attributes& attributes) {
  operands[input] = viewed.source;
  viewed.view.storeIn(attributes, input);
}

Value absorbIntoAttention(Rewriter& rewriter, const Node& node) {
  Values operands = rewriter.inputsOf(node);
  Attributes attributes = node.attributes;
  for (const size_t input : {ops::kQueries, ops::kKeys, ops::kValues}) {
    absorb(headsBehind(operands[input]), input, operands, attributes);
  }
  Ints back = sequence(0, 4);
  for (const NodeId reader : rewriter.uses().readers(node.output())) {
    const Graph& source = rewriter.source();
    if (const auto wanted = rowPermutation(source, &source.node(reader))) {
      back = inversePermutation(*wanted);
    }
  }
  viewThrough(back).storeIn(attributes, HeadView::kResult);
  return transpose(ops::fusedAttention(operands, attributes), back);
}

Value absorbIntoAppend(Values operands) {
  Attributes attributes;
  const Viewed past = throughTranspose(operands[ops::kPast]);
  absorb(past, ops::kPast, operands, attributes);
  absorb(headsBehind(operands[ops::kFresh]), ops::kFresh, operands, attributes);
  Ints back(past.view.axes.begin(), past.view.axes.end());
  back.push_back(3);
  return transpose(ops::appendToCache(operands, attributes), back);
}

bool takesViews(const Graph& /*graph*/, const Node& node) {
  return node.is(ops::kFusedAttention) || node.is(ops::kAppendToCache);
}

}  // namespace

Graph absorbHeadLayouts(Graph graph) {
  if (!anyNode(graph, takesViews)) return graph;
  return rewrite(std::move(graph), [](Rewriter& rewriter, const Node& node) -> Values {
    // The operators below end in a Transpose back to their former layout, which this cancels.
    if (node.is("Transpose")) return {transposeLike(rewriter[node.input(0)], node)};
    if (!takesViews(rewriter.source(), node)) return {};
    return {node.is(ops::kFusedAttention) ? absorbIntoAttention(rewriter, node)
                                          : absorbIntoAppend(rewriter.inputsOf(node))};
  });
}

}  // namespace heddle
