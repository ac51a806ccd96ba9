#include <algorithm>
#include <map>

#include "graph/expressions.h"
#include "ops/nn/fused_attention.h"
#include "passes/fuse/joint_products.h"
#include "passes/layout/heads.h"

namespace heddle {
namespace {

/// A product and any constant bias that is added to it, in the source graph.
struct Projection {
  ValueId result;
  const Node* product;
  ValueId bias;
};

using Projections = std::vector<Projection>;

std::vector<const Node*> productsOf(const Projections& projections) {
  std::vector<const Node*> products;
  for (const Projection& projection : projections) products.push_back(projection.product);
  return products;
}

/// The value of which an operand of attention has the newest rows, rearranged and perhaps rotated.
ValueId rowsBehind(const Graph& graph, ValueId id) {
  for (const Node* node = nullptr; (node = graph.producer(id)) != nullptr;) {
    if (node->op->has(kView) || node->is("Transpose") || node->is("RotaryEmbedding")) {
      id = node->input(0);
    } else if (node->is(ops::kAppendToCache) || (node->is("Concat") && node->inputs.size() == 2)) {
      id = node->input(ops::kFresh);
    } else {
      break;
    }
  }
  return id;
}

std::optional<Projection> projectionOf(const Graph& graph, ValueId id) {
  const auto isVector = [&](ValueId operand) {
    return graph.value(operand).isConstant() && graph.value(operand).constant.rank() == 1;
  };
  const Node* node = graph.producer(id);
  ValueId bias = kNoValue;
  if (node != nullptr && node->is("Add")) {
    const size_t side = isVector(node->input(0)) ? 0 : 1;
    bias = node->input(side);
    node = isVector(bias) ? graph.producer(node->input(1 - side)) : nullptr;
  }
  if (node == nullptr || !canJoin(graph, {&node, 1}, SIZE_MAX)) return {};
  const Dim& width = graph.value(node->output()).type.dims().back();
  if (bias != kNoValue && width != graph.value(bias).constant.dim(0)) return {};
  return Projection{id, node, bias};
}

/// By the value that they project.
std::map<ValueId, Projections> findProjections(const Graph& graph, size_t maxBytes) {
  std::map<ValueId, Projections> found;
  std::vector<bool> seen(graph.values().size());
  for (const Node& node : graph.nodes()) {
    if (!node.is(ops::kFusedAttention)) continue;
    for (const size_t input : {ops::kQueries, ops::kKeys, ops::kValues}) {
      const std::optional<Projection> projection =
          projectionOf(graph, rowsBehind(graph, node.input(input)));
      if (!projection || seen[projection->result]) continue;
      seen[projection->result] = true;
      Projections& group = found[projection->product->input(0)];
      group.push_back(*projection);
      if (!canJoin(graph, productsOf(group), maxBytes)) group.pop_back();
    }
  }
  std::erase_if(found, [](const auto& entry) { return entry.second.size() < 2; });
  return found;
}

/// The results of the projections, as columns of one.
Values projectTogether(Rewriter& rewriter, const Projections& projections) {
  Builder& builder = rewriter.builder();
  const Graph& source = rewriter.source();
  const auto widthOf = [&](const Projection& projection) {
    return source.value(projection.result).type.dims().back().value();
  };
  const auto [operands, attributes] =
      joinProducts(rewriter, productsOf(projections), Columns::OneAfterAnother);
  Value joint = builder.add(projections[0].product->op, operands, attributes)[0];
  if (std::ranges::any_of(projections,
                          [](const Projection& one) { return one.bias != kNoValue; })) {
    Values biases;
    for (const Projection& projection : projections) {
      biases.push_back(projection.bias != kNoValue
                           ? rewriter[projection.bias]
                           : builder.constant(Tensor::zeros(joint.dtype(), {widthOf(projection)})));
    }
    joint = joint + concat(biases, 0);
  }
  const auto isWidened = [&](const Projection& projection) {
    return source.value(projection.result).isWidened;
  };
  if (std::ranges::all_of(projections, isWidened)) builder.markWidened(joint);
  Values parts;
  int64_t first = 0;
  for (const Projection& projection : projections) {
    const int64_t end = first + widthOf(projection);
    parts.push_back(slice(joint, -1, first, end));
    first = end;
  }
  return parts;
}

}  // namespace

Graph mergeProjections(Graph graph, size_t maxBytes) {
  Rewriter rewriter(std::move(graph));
  const auto groups = findProjections(rewriter.source(), maxBytes);
  std::map<ValueId, const Projections*> groupOf;
  for (const auto& [x, projections] : groups) {
    for (const Projection& projection : projections) groupOf[projection.result] = &projections;
  }
  std::map<ValueId, Value> parts;
  return rewriter.run([&](Rewriter&, const Node& node) -> Values {
    const auto member = groupOf.find(node.output());
    if (member == groupOf.end()) return {};
    if (!parts.contains(node.output())) {
      const Projections& projections = *member->second;
      const Values results = projectTogether(rewriter, projections);
      for (size_t i = 0; i < results.size(); ++i) parts[projections[i].result] = results[i];
    }
    return {parts.at(node.output())};
  });
}

}  // namespace heddle
