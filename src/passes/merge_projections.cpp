#include <algorithm>
#include <map>

#include "graph/expressions.h"
#include "ops/fused_attention.h"
#include "passes/heads.h"
#include "passes/rewriter.h"

namespace heddle {
namespace {

/// `x * weights + bias`, in the source graph.
struct Projection {
  ValueId result;
  ValueId weights;
  ValueId bias;
};

bool isConstantOfRank(const Graph& graph, ValueId id, size_t rank) {
  return graph.value(id).isConstant() && graph.value(id).constant.rank() == rank;
}

/// By the value that they project.
std::map<ValueId, std::vector<Projection>> findProjections(const Graph& graph) {
  std::map<ValueId, std::vector<Projection>> found;
  std::vector<bool> seen(graph.values().size());
  const auto traceBack = [&](ValueId id) {
    const Node* node = graph.producer(id);
    while (node != nullptr && (node->op->has(kView) || node->is("Transpose"))) {
      node = graph.producer(id = node->input(0));
    }
    ValueId bias = kNoValue;
    if (node != nullptr && node->is("Add")) {
      const size_t side = isConstantOfRank(graph, node->input(0), 1) ? 0 : 1;
      bias = node->input(side);
      node = isConstantOfRank(graph, bias, 1) ? graph.producer(node->input(1 - side)) : nullptr;
    }
    if (node == nullptr || !node->is("MatMul") || node->resolution != Resolution::Static ||
        !isConstantOfRank(graph, node->input(1), 2) || seen[id]) {
      return;
    }
    const int64_t width = graph.value(node->input(1)).constant.dim(1);
    if (bias != kNoValue && graph.value(bias).constant.dim(0) != width) return;
    seen[id] = true;
    found[node->input(0)].push_back({id, node->input(1), bias});
  };
  for (const Node& node : graph.nodes()) {
    if (!node.is(ops::kFusedAttention)) continue;
    for (const size_t input : {ops::kQueries, ops::kKeys, ops::kValues})
      traceBack(node.input(input));
  }
  std::erase_if(found, [](const auto& entry) { return entry.second.size() < 2; });
  return found;
}

/// The results of the projections, as columns of one.
Values projectTogether(Rewriter& rewriter, Value x, const std::vector<Projection>& projections) {
  Values weights;
  Values biases;
  for (const Projection& projection : projections) {
    const Value matrix = weights.emplace_back(rewriter[projection.weights]);
    biases.push_back(projection.bias != kNoValue
                         ? rewriter[projection.bias]
                         : x.builder().constant(Tensor::zeros(x.dtype(), {matrix.dim(1).value()})));
  }
  const Value joint = matmul(x, concat(weights, 1)) + concat(biases, 0);
  const auto isWidened = [&](const Projection& projection) {
    return rewriter.source().value(projection.result).isWidened;
  };
  if (std::ranges::all_of(projections, isWidened)) x.builder().markWidened(joint);
  Values parts;
  int64_t first = 0;
  for (const Value matrix : weights) {
    const int64_t end = first + matrix.dim(1).value();
    parts.push_back(slice(joint, -1, first, end));
    first = end;
  }
  return parts;
}

}  // namespace

Graph mergeProjections(Graph graph) {
  const auto groups = findProjections(graph);
  if (groups.empty()) return graph;
  std::map<ValueId, ValueId> projected;
  for (const auto& [x, projections] : groups) {
    for (const Projection& projection : projections) projected[projection.result] = x;
  }
  std::map<ValueId, Value> parts;
  return rewrite(std::move(graph), [&](Rewriter& rewriter, const Node& node) -> Values {
    const auto member = projected.find(node.output());
    if (member == projected.end()) return {};
    if (!parts.contains(node.output())) {
      const std::vector<Projection>& projections = groups.at(member->second);
      const Values results = projectTogether(rewriter, rewriter[member->second], projections);
      for (size_t i = 0; i < results.size(); ++i) parts[projections[i].result] = results[i];
    }
    return {parts.at(node.output())};
  });
}

}  // namespace heddle
