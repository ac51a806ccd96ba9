// Fewer steps between a decoder's projections and its attention.
#include <algorithm>
#include <map>

#include "graph/expressions.h"
#include "ops/nn/fused_attention.h"
#include "passes/core/rewriter.h"
#include "passes/layout/columns.h"
#include "passes/passes.h"
#include "webgpu/lower/lower.h"
#include "webgpu/lower/lowered_ops.h"

namespace heddle::webgpu {
namespace {

/// A RotaryEmbedding of some of the columns of a wider value.
struct Rotation {
  int64_t headSize() const { return width / node->attributes.integer("num_heads"); }

  /// Whether the other rotates the columns right after these, and in the same way.
  bool isContinuedBy(const Rotation& other) const {
    const auto settings = [](const Node* of) {
      return Attributes(of->attributes).erase("num_heads");
    };
    return first + width == other.first && headSize() == other.headSize() &&
           settings(node) == settings(other.node) &&
           std::ranges::equal(std::span(node->inputs).subspan(1),
                              std::span(other.node->inputs).subspan(1));
  }

  const Node* node;
  int64_t first;
  int64_t width;
};

std::optional<Rotation> rotationOf(const Graph& graph, const Node& node) {
  if (!node.is("RotaryEmbedding") || !node.fitsAsNamed()) return {};
  const ValueType& type = graph.value(node.input(0)).type;
  const std::optional<int64_t> first = firstColumnOf(graph, node.input(0));
  if (!first || type.dtype != DType::Float32 || !type.dims()[2].isConstant() || type.dims()[2] == 0)
    return {};
  return Rotation{&node, *first, type.dims()[2].value()};
}

/// The rotation, together with those beside it that it can share a step with.
Rotation widest(const Rewriter& rewriter, Rotation rotation, ValueId whole) {
  const Graph& graph = rewriter.source();
  Rotation joint = rotation;
  for (const NodeId cut : rewriter.uses().readers(whole)) {
    for (const ValueId part : graph.node(cut).outputs) {
      for (const NodeId reader : rewriter.uses().readers(part)) {
        if (graph.node(reader).input(0) != part) continue;
        const std::optional<Rotation> other = rotationOf(graph, graph.node(reader));
        if (!other || !(rotation.isContinuedBy(*other) || other->isContinuedBy(rotation))) continue;
        joint.first = std::min(rotation.first, other->first);
        joint.width = rotation.width + other->width;
      }
    }
  }
  return joint;
}

/// Whether a RotaryEmbedding of [batch, 1, length, size] reads a view of [batch, length, size].
/// With one head, that is what a projection's Reshape and Transpose have become.
bool rotatesOneHead(const Graph& graph, const Node& node) {
  const Node* view = node.is("RotaryEmbedding") ? producerOf(graph, node.input(0)) : nullptr;
  if (view == nullptr || !view->op->has(kView)) return false;
  const std::span<const Dim> heads = graph.value(node.input(0)).type.dims();
  return heads.size() == 4 && heads[1] == 1 &&
         graph.value(view->input(0)).type.shape == Dims{heads[0], heads[2], heads[3]};
}

Values rotateBeforeView(Rewriter& rewriter, const Node& node) {
  Values operands = rewriter.inputsOf(node);
  operands[0] = rewriter[rewriter.source().producer(node.input(0))->input(0)];
  const Attributes attributes = Attributes(node.attributes).set("num_heads", 1);
  return {unsqueeze(emit("RotaryEmbedding", operands, attributes), {1})};
}

const Node* lengthMajorAppend(const Graph& graph, ValueId id) {
  const Node* node = graph.producer(id);
  const bool isSo = node != nullptr && node->is(ops::kAppendToCache) &&
                    node->resolution == Resolution::Static &&
                    graph.value(id).type.dtype == DType::Float32 &&
                    ops::HeadView::of(node->attributes, ops::kPast).isLengthMajor();
  return isSo ? node : nullptr;
}

/// The new graph's value for one that the rewriter has yet to reach, if only views, Casts and
/// rotations lie between. Otherwise an omitted one. The rewriter makes these nodes again in their
/// turn.
Value aheadOfTurn(Rewriter& rewriter, ValueId id, NodeId current, int depth = 0) {
  constexpr int kMostDepth = 8;
  const ValueInfo& info = rewriter.source().value(id);
  if (info.producer == kNoNode || info.producer < current) return rewriter[id];
  const Node& node = rewriter.source().node(info.producer);
  const bool isCheap =
      node.op->has(kView) || node.is("Cast") || node.is(kRotateColumns) || info.contents;
  if (!isCheap || node.outputs.size() != 1 || depth == kMostDepth) return {};
  Values inputs;
  for (const ValueId input : node.inputs) {
    inputs.push_back(input == kNoValue ? Value()
                                       : aheadOfTurn(rewriter, input, current, depth + 1));
    if (input != kNoValue && !inputs.back()) return {};
  }
  return rewriter.builder().addCopy(node, inputs)[0];
}

/// The results of both nodes, from one that takes the place of the first; or none.
Values appendTogether(Rewriter& rewriter, const Node& first, const Node& second) {
  const NodeId current = rewriter.source().value(first.output()).producer;
  Values operands = rewriter.inputsOf(first);
  operands.resize(kSecondCache);
  Attributes attributes = first.attributes;
  for (const size_t input : {ops::kPast, ops::kFresh}) {
    operands.push_back(aheadOfTurn(rewriter, second.input(input), current));
    if (!operands.back()) return {};
    ops::HeadView::of(second.attributes, input).storeIn(attributes, kSecondCache + input);
  }
  return appendToCaches(operands, attributes);
}

}  // namespace

Graph mergeRotations(Graph graph) {
  graph = rewriteWhere(std::move(graph), rotatesOneHead, rotateBeforeView);
  const auto selects = [](const Graph& owner, const Node& node) {
    return rotationOf(owner, node).has_value();
  };
  if (!anyNode(graph, selects)) return graph;
  // Each of two neighbours makes the same joint node, and then the two are merged.
  return mergeDuplicates(
      rewriteWhere(std::move(graph), selects, [&](Rewriter& rewriter, const Node& node) -> Values {
        const Rotation own = rotationOf(rewriter.source(), node).value();
        const ValueId whole = rewriter.source().producer(node.input(0))->input(0);
        const Rotation joint = widest(rewriter, own, whole);
        Values operands = rewriter.inputsOf(node);
        operands[0] = rewriter[whole];
        const Value rotated =
            rotateColumns(operands, Attributes(node.attributes)
                                        .set("first", joint.first)
                                        .set("width", joint.width)
                                        .set("num_heads", joint.width / own.headSize()));
        const int64_t first = own.first - joint.first;
        return {joint.width == own.width ? rotated : slice(rotated, 2, first, first + own.width)};
      }));
}

Graph pairAppends(Graph graph) {
  // The later of each pair, by the earlier one's result.
  std::map<ValueId, ValueId> partners;
  for (const Node& node : graph.nodes()) {
    if (!node.is(ops::kFusedAttention)) continue;
    const Node* keys = lengthMajorAppend(graph, node.input(ops::kKeys));
    const Node* values = lengthMajorAppend(graph, node.input(ops::kValues));
    if (keys == nullptr || values == nullptr || keys == values ||
        keys->input(ops::kFreshStarts) != values->input(ops::kFreshStarts) ||
        keys->input(ops::kTotalLength) != values->input(ops::kTotalLength)) {
      continue;
    }
    partners.insert(std::minmax({keys->output(), values->output()}));
  }
  if (partners.empty()) return graph;
  std::map<ValueId, Value> appended;
  graph = rewrite(std::move(graph), [&](Rewriter& rewriter, const Node& node) -> Values {
    if (appended.contains(node.output())) return {appended.at(node.output())};
    const auto partner = partners.find(node.output());
    if (partner == partners.end()) return {};
    const Values both =
        appendTogether(rewriter, node, *rewriter.source().producer(partner->second));
    if (both.empty()) return {};
    appended[partner->second] = both[1];
    return {both[0]};
  });
  return mergeDuplicates(std::move(graph));
}

}  // namespace heddle::webgpu
