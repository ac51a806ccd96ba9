#include <functional>
#include <utility>

#include "passes/core/rewriter.h"
#include "passes/passes.h"

namespace heddle {

bool expandOnce(Graph& graph, NodeTest selects) {
  const auto isToBeExpanded = [&](const Graph& owner, const Node& node) {
    return node.op->expand && selects(owner, node);
  };
  bool expanded = false;
  graph = rewriteWhere(
      std::move(graph), isToBeExpanded, [&](Rewriter& rewriter, const Node& node) -> Values {
        try {
          Values results = rewriter.builder().addExpansion(node, rewriter.inputsOf(node));
          expanded = true;
          return results;
        } catch (const Error& error) {
          fail(error.code(), node, ": ", error.what());
        }
      });
  return expanded;
}

Graph expandOperators(Graph graph, NodeTest keep) {
  // Each round peels one layer. An expansion may cast to a narrow type, so each widens again.
  do {
    graph = widenNarrowTypes(std::move(graph));
  } while (expandOnce(graph, std::not_fn(keep)));
  return graph;
}

}  // namespace heddle
