#include "autodiff/body.h"

#include <algorithm>

#include "autodiff/shapes.h"
#include "autodiff/sweep.h"
#include "graph/copier.h"

namespace heddle::autodiff {

Body::Body(const Graph& graph, std::span<const ValueInfo> arguments) : builder(*graph.registry()) {
  builder.deferShapeErrors(true);
  InputTypeMaker inputType;
  Values given;
  for (const ValueInfo& argument : arguments) {
    inputs.push_back(builder.input("", inputType(argument.type)));
    given.push_back(argument.isConstant() ? builder.constant(argument.constant) : inputs.back());
  }
  outputs = builder.inlineGraph(graph, given);
}

void Body::differentiate(const std::vector<size_t>& wanted, const std::vector<size_t>& seeded,
                         size_t varying, size_t dense) {
  const Graph& graph = builder.graph();
  const size_t forwardNodes = graph.nodes().size();
  Values sources;
  Values results;
  for (const size_t input : wanted) sources.push_back(inputs[input]);
  for (const size_t output : seeded) {
    results.push_back(outputs[output]);
    seeds_.push_back(builder.placeholder(outputs[output].type()));
  }
  Sweep sweep(builder, sources);
  sweep.run(results, seeds_);
  for (const size_t input : wanted) {
    const Value gradient = sweep.gradientOf(inputs[input]);
    gradients.push_back(gradient || input >= dense ? gradient : filledLike(inputs[input], 0));
  }

  // Only now, since the sweep may have given a forward node further results.
  std::unordered_set<ValueId> varies;
  for (size_t i = 0; i < varying; ++i) varies.insert(inputs[i].id());
  for (NodeId id = 0; id < forwardNodes; ++id) {
    const Node& node = graph.node(id);
    const auto isVarying = [&](ValueId input) { return varies.contains(input); };
    if (isImpure(node) || std::ranges::any_of(node.inputs, isVarying)) {
      varies.insert(node.outputs.begin(), node.outputs.end());
    }
  }
  const auto stops = [&](Value value) {
    return varies.contains(value.id()) ||
           (!value.info().isConstant() && value.info().knownElements());
  };
  for (const Value value : frontierOf(gradients, stops)) {
    (value.info().knownElements() ? known_ : saved).push_back(value);
  }
}

GraphRef Body::extract(const Values& graphInputs, const Values& graphOutputs) const {
  std::vector<ValueId> inputIds;
  std::vector<GraphOutput> unnamed;
  for (const Value input : graphInputs) inputIds.push_back(input.id());
  for (const Value output : graphOutputs) unnamed.push_back({"", output.id()});
  return std::make_shared<const Graph>(builder.graph().extract(inputIds, std::move(unnamed)));
}

Values Body::copyGradient(Builder& target, std::span<const Value> arguments, const Values& seeds,
                          const Values& restored) const {
  GraphCopier copier(builder.graph(), target);
  const size_t varying = inputs.size() - arguments.size();
  for (size_t i = 0; i < arguments.size(); ++i) copier.bind(inputs[varying + i].id(), arguments[i]);
  for (size_t i = 0; i < seeds.size(); ++i) copier.bind(seeds_[i].id(), seeds[i]);
  for (size_t i = 0; i < restored.size(); ++i) copier.bind(saved[i].id(), restored[i]);
  for (const Value value : known_) {
    copier.bind(value.id(),
                target.constant(Tensor::fromInts(value.dtype(), toInts(value.shape()).value(),
                                                 value.info().knownElements().value())));
  }
  Values copies;
  for (const Value gradient : gradients) {
    copies.push_back(gradient ? copier.copy(gradient.id()) : Value());
  }
  return copies;
}

}  // namespace heddle::autodiff
