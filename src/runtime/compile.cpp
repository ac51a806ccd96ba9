// The order of the passes.
#include "passes/passes.h"
#include "runtime/constant_evaluator.h"
#include "runtime/planner.h"

namespace heddle {

std::shared_ptr<const Plan> compile(Graph graph, const Target& outer) {
  Target target = outer;
  const Backend& backend = *target.backend;
  const auto expand = [&] {
    graph = expandOperators(std::move(graph), [&](const Graph& owner, const Node& node) {
      return backend.supports(owner, node);
    });
  };
  std::shared_ptr<ConstantEvaluator> evaluator = target.evaluator.lock();
  if (!evaluator) {
    target.evaluator = evaluator = std::make_shared<ConstantEvaluator>(
        graph, backend.host() ? backend.host() : target.backend);
  }
  const auto fold = [&] { graph = foldConstants(std::move(graph), std::ref(*evaluator)); };

  graph = graph.extract(graph.inputs(), graph.outputs());
  InputConditions conditions;
  conditions.gather(graph);
  if (target.optimize) {
    graph = widenNarrowTypes(std::move(graph));
    fold();
    // Nodes that were deferred, or in a branch that is now inlined, show theirs only here.
    conditions.gather(graph);
    graph =
        recognizeFusedOps(mergeDuplicates(simplify(std::move(graph))), {.fusedAttention = true});
    expand();
    graph = dropExpands(std::move(graph));
    fold();
    graph = foldAffineIntoWeights(mergeDuplicates(simplify(std::move(graph))));
    graph = formWeightOnlyProducts(std::move(graph));
    fold();
  }
  // After folding, this also reaches the nodes that were deferred for want of a constant.
  expand();
  graph = backend.lower(std::move(graph), target.optimize);
  if (target.optimize) fold();

  Plan plan = makeSteps(backend.partition(std::move(graph), target.optimize), target);
  plan.conditions = std::move(conditions);
  planMemory(plan);
  return std::make_shared<const Plan>(std::move(plan));
}

}  // namespace heddle
