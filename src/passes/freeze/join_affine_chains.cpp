#include <unordered_map>

#include "graph/expressions.h"
#include "passes/core/rewriter.h"
#include "passes/fuse/affine.h"
#include "passes/passes.h"

namespace heddle {

Graph joinAffineChains(Graph graph) {
  // First each chain's steps are gathered at its last node, so that only that one is rewritten.
  struct Chain {
    AffineStep step;
    int length = 1;
  };
  const Uses uses(graph);
  std::unordered_map<ValueId, Chain> chains;
  for (const Node& node : graph.nodes()) {
    std::optional<AffineStep> step = asAffineStep(graph, node);
    if (!step) continue;
    Chain chain{*step};
    const auto before =
        uses.onlyReader(step->input) != kNoNode ? chains.find(step->input) : chains.end();
    if (before != chains.end() && (step = compose(before->second.step, *step))) {
      chain = {*step, before->second.length + 1};
      chains.erase(before);
    }
    chains.emplace(node.output(), std::move(chain));
  }
  std::erase_if(chains, [](const auto& entry) {
    const Chain& chain = entry.second;
    return chain.length <= (chain.step.scales() && chain.step.shifts() ? 2 : 1);
  });
  const auto endsChain = [&](const Graph&, const Node& node) {
    return chains.contains(node.output());
  };
  return rewriteWhere(
      std::move(graph), endsChain, [&](Rewriter& rewriter, const Node& node) -> Values {
        const AffineStep& step = chains.find(node.output())->second.step;
        Value result = rewriter[step.input];
        // One of the two stays even if it changes no number, since it may broadcast.
        if (step.scales() || !step.shifts())
          result = result * step.constant(rewriter.builder(), step.scale, step.scale.shape());
        if (step.shifts())
          result = result + step.constant(rewriter.builder(), step.shift, step.shift.shape());
        return {result};
      });
}

}  // namespace heddle
