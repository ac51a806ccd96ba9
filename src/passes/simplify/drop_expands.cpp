#include <algorithm>

#include "passes/core/rewriter.h"
#include "passes/passes.h"

namespace heddle {
namespace {

/// What an Expand that has nothing left to check reads; otherwise the value itself.
ValueId unexpanded(const Graph& graph, ValueId id) {
  const Node* node = graph.producer(id);
  const bool expands =
      node != nullptr && node->is("Expand") && node->resolution == Resolution::Static;
  return expands ? node->inputs[0] : id;
}

bool readsNeedlessExpand(const Graph& graph, const Node& node) {
  const bool broadcasts =
      node.is("Add") || node.is("Sub") || node.is("Mul") || node.is("Div") || node.is("Where");
  if (!broadcasts || node.resolution != Resolution::Static) return false;
  const auto isExpanded = [&](ValueId id) { return unexpanded(graph, id) != id; };
  const auto isWhole = [&](ValueId id) {
    return graph.value(unexpanded(graph, id)).type.shape == graph.value(node.output()).type.shape;
  };
  return std::ranges::any_of(node.inputs, isExpanded) && std::ranges::any_of(node.inputs, isWhole);
}

}  // namespace

Graph dropExpands(Graph graph) {
  return rewriteWhere(std::move(graph), readsNeedlessExpand,
                      [](Rewriter& rewriter, const Node& node) -> Values {
                        Values inputs;
                        for (const ValueId id : node.inputs)
                          inputs.push_back(rewriter[unexpanded(rewriter.source(), id)]);
                        return rewriter.builder().addCopy(node, inputs);
                      });
}

}  // namespace heddle
