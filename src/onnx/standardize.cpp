#include "onnx/standardize.h"

#include <algorithm>

#include "graph/builder.h"

namespace heddle::onnx {
namespace {

bool isStandard(const Node& node) {
  return !node.op->has(kCustom) && node.op->name.find('.') == std::string::npos;
}

Values addStandardForm(Builder& builder, const Node& node, const Values& operands) {
  if (isStandard(node)) return builder.addCopy(node, operands);
  if (!node.op->expand)
    fail(ErrorCode::Unsupported, node, " has no form in ONNX's standard operators");
  builder.setNodeName(node.name);
  try {
    return builder.addExpansion(node, operands);
  } catch (const Deferral&) {
    fail(
        ErrorCode::Unsupported, node,
        " has a form in ONNX's standard operators only once more of its operands' shapes is known");
  } catch (const Error& error) {
    fail(error.code(), node, ": ", error.what());
  }
}

Graph expandOnce(const Graph& graph) {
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
    const Values results = addStandardForm(builder, node, operands);
    for (size_t i = 0; i < results.size(); ++i) record(node.outputs[i], results[i]);
  }
  std::vector<GraphOutput> outputs = graph.outputs();
  for (GraphOutput& output : outputs) output.value = copies[output.value].id();
  return builder.build(std::move(outputs));
}

}  // namespace

Graph standardize(Graph graph) {
  // An expansion may use further operators that are not standard.
  while (!std::ranges::all_of(graph.nodes(), isStandard)) graph = expandOnce(graph);
  return graph;
}

}  // namespace heddle::onnx
