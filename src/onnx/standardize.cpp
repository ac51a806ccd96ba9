#include "onnx/standardize.h"

#include <algorithm>

#include "onnx/opsets.h"
#include "ops/nn/only_in_training.h"

namespace heddle::onnx {

bool Standardizer::keeps(const Graph& graph, const Node& node) const {
  if (node.op->has(kCustom) || (defaultDomainOnly_ && stretchesMask(graph, node))) return false;
  const std::string_view domain = domainOf(*node.op);
  return domain.empty() || node.is(ops::kOnlyInTraining) ||
         (!defaultDomainOnly_ && (domain == kContribDomain || domain == kMlDomain));
}

Values Standardizer::addReplacement(Builder& builder, const Node& node, const Values& operands) {
  if (!node.op->expand)
    fail(ErrorCode::Unsupported, node, " has no form in ONNX's standard operators");
  builder.setNodeName(node.name);
  try {
    if (Values results = forms_.add(node, operands); !results.empty()) return results;
    return builder.addExpansion(node, operands);
  } catch (const Deferral&) {
    fail(
        ErrorCode::Unsupported, node,
        " has a form in ONNX's standard operators only once more of its operands' shapes is known");
  } catch (const Error& error) {
    fail(error.code(), node, ": ", error.what());
  }
}

Graph Standardizer::restateOnce(const Graph& graph) {
  Builder builder(*graph.registry());
  Values copies(graph.values().size());
  const auto record = [&](ValueId id, Value copy) {
    copies[id] = copy;
    builder.setName(copy, graph.value(id).name);
  };
  for (const ValueId id : graph.inputs()) record(id, builder.input("", graph.value(id).type));
  for (ValueId id = 0; id < copies.size(); ++id) {
    const ValueInfo& value = graph.value(id);
    if (value.isConstant()) record(id, builder.constant(value.constant));
    if (value.variable) record(id, builder.variable(value.variable));
  }
  for (const Node& node : graph.nodes()) {
    Values operands;
    for (const ValueId id : node.inputs) operands.push_back(id == kNoValue ? Value() : copies[id]);
    const Values results = keeps(graph, node) ? builder.addCopy(node, operands)
                                              : addReplacement(builder, node, operands);
    for (size_t i = 0; i < results.size(); ++i) record(node.outputs[i], results[i]);
  }
  std::vector<GraphOutput> outputs = graph.outputs();
  for (GraphOutput& output : outputs) output.value = copies[output.value].id();
  return builder.build(std::move(outputs));
}

Graph Standardizer::restate(Graph graph) {
  const auto isKept = [&](const Node& node) { return keeps(graph, node); };
  // An expansion may use further operators that have to be replaced.
  while (!std::ranges::all_of(graph.nodes(), isKept)) graph = restateOnce(graph);
  return graph;
}

}  // namespace heddle::onnx
