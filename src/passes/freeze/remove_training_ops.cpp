#include <algorithm>
#include <utility>

#include "graph/expressions.h"
#include "ops/nn/only_in_training.h"
#include "passes/core/rewriter.h"
#include "passes/passes.h"

namespace heddle {
namespace {

bool isForTraining(const Node& node) {
  return node.is("Dropout") ||
         (node.is("BatchNormalization") && node.attributes.flag("training_mode"));
}

/// Whether a node is part of a gradient that holds only in training. Files from elsewhere have no
/// marks, but there dropout's gradient shows itself by reading the mask.
bool needsTraining(const Graph& graph, const Node& node) {
  const auto isLiveMask = [&](ValueId id) {
    const Node* dropout = graph.producer(id);
    if (dropout == nullptr || !dropout->is("Dropout") || id != dropout->output(1) ||
        dropout->input(2) == kNoValue) {
      return false;
    }
    const Tensor& training = graph.value(dropout->input(2)).constant;
    return training.size() != 1 || training.intAt(0) != 0;
  };
  return node.is(ops::kOnlyInTraining) ||
         (!node.is("Identity") && std::ranges::any_of(node.inputs, isLiveMask));
}

Values forInference(Rewriter& rewriter, const Node& node) {
  const Values inputs = rewriter.inputsOf(node);
  if (node.is("Dropout")) {
    if (node.outputs.size() == 1) return {inputs[0]};
    return {inputs[0], full(rewriter.builder(), {shapeOf(inputs[0])}, DType::Bool, 1)};
  }
  // The running statistics are used, and come back as they were.
  const Attributes attributes = node.attributes.select({"epsilon"});
  return {rewriter.builder().add(node.op, inputs, attributes, 1)[0], inputs[3], inputs[4]};
}

}  // namespace

Graph removeTrainingOps(Graph graph, size_t& removed) {
  // What a user's expansion builds may hold training operators too.
  const auto isCustom = [](const Graph&, const Node& node) { return node.op->has(kCustom); };
  while (expandOnce(graph, isCustom)) continue;
  if (anyNode(graph, needsTraining, Visits::AllNodes)) {
    fail(ErrorCode::Unsupported,
         "the graph holds a gradient through dropout or batch norm in training, which would be "
         "wrong once they are taken out of it: freeze with removeTrainingOps: false, or build the "
         "gradient outside training");
  }
  const auto isVariable = [](const ValueInfo& value) { return value.variable != nullptr; };
  if (std::ranges::none_of(graph.nodes(), isForTraining) &&
      std::ranges::none_of(graph.values(), isVariable)) {
    return graph;
  }
  Rewriter rewriter(std::move(graph), Visits::AllNodes);
  const Graph& source = rewriter.source();
  for (ValueId id = 0; id < source.values().size(); ++id) {
    if (const VariableRef& variable = source.value(id).variable) {
      rewriter.replaceWithConstant(id, variable->value());
    }
  }
  return rewriter.run([&](Rewriter&, const Node& node) {
    if (!isForTraining(node)) return Values();
    ++removed;
    return forInference(rewriter, node);
  });
}

}  // namespace heddle
