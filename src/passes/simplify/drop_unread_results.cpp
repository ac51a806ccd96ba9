#include <algorithm>

#include "passes/core/rewriter.h"
#include "passes/passes.h"

namespace heddle {

Graph dropUnreadResults(Graph graph) {
  const Uses uses(graph);
  const auto isRead = [&](ValueId id) { return uses.isOutput(id) || !uses.readers(id).empty(); };
  const auto isPartlyRead = [&](const Graph&, const Node& node) {
    return node.is("If") && std::ranges::any_of(node.outputs, isRead) &&
           !std::ranges::all_of(node.outputs, isRead);
  };
  const auto narrow = [&](Rewriter& rewriter, const Node& node) -> Values {
    Node narrowed = node;
    std::erase_if(narrowed.outputs, std::not_fn(isRead));
    for (const char* name : {"then_branch", "else_branch"}) {
      const Graph& branch = *node.attributes.graph(name);
      std::vector<GraphOutput> kept;
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        if (isRead(node.outputs[i])) kept.push_back(branch.outputs().at(i));
      }
      narrowed.attributes.set(name,
                              std::make_shared<const Graph>(branch.extract(branch.inputs(), kept)));
    }

    // Each result needs a replacement. The copy gives those that nothing reads, and is then
    // dropped.
    Values results = rewriter.copy(node);
    const Values read = rewriter.builder().addCopy(narrowed, rewriter.inputsOf(node));
    for (size_t i = 0, next = 0; i < results.size(); ++i) {
      if (isRead(node.outputs[i])) results[i] = read[next++];
    }
    return results;
  };
  return rewriteWhere(std::move(graph), isPartlyRead, narrow, Visits::AllNodes);
}

}  // namespace heddle
