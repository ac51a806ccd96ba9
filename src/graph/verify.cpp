#include <unordered_set>

#include "base/error.h"
#include "graph/graph.h"
#include "graph/op_def.h"
#include "graph/signature.h"

namespace heddle {
namespace {

template <class... Parts>
void expect(bool holds, const Parts&... complaint) {
  if (!holds) fail(ErrorCode::Internal, "the graph is malformed: ", complaint...);
}

void verifyValue(const ValueInfo& value) {
  expect(value.type.dtype != DType::Undefined, "\"", value.name, "\" has no dtype");
  expect(value.type.isTensor() || !value.type.shape, "\"", value.name, "\" cannot have a shape");
  if (value.isConstant()) {
    expect(value.producer == kNoNode && value.type == ValueType::of(value.constant),
           "the constant \"", value.name, "\" is not of its type");
  }
  if (value.contents) {
    expect(value.type.shape && product(*value.type.shape) == value.contents->size(),
           "the contents of \"", value.name, "\" do not fill its shape");
  }
}

void verifyNode(const Graph& graph, NodeId id) {
  const Node& node = graph.node(id);
  expect(!node.outputs.empty(), node, " has no results");
  std::vector<const ValueInfo*> operands;
  for (const ValueId input : node.inputs) {
    expect(input == kNoValue || input < node.outputs[0], node, " reads a later value");
    operands.push_back(input != kNoValue ? &graph.value(input) : nullptr);
  }
  // A device chooses the dtypes in which it stores its tensors.
  const std::vector<ValueType> declared =
      node.op->has(kOnDevice)
          ? std::vector<ValueType>(node.outputs.size())
          : node.op->parsed().resultTypes(operands, node.attributes, node.outputs.size());
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    expect(node.outputs[i] < graph.values().size() && graph.value(node.outputs[i]).producer == id,
           node, " does not own its results");
    const DType dtype = graph.value(node.outputs[i]).type.dtype;
    expect(declared[i].dtype == DType::Undefined || declared[i].dtype == dtype, node, " gives ",
           dtype, " and declares ", declared[i].dtype);
  }
  for (const Graph* subgraph : subgraphsOf(node)) verify(*subgraph);
}

}  // namespace

void verify(const Graph& graph) {
  std::unordered_set<std::string_view> names;
  size_t inputCount = 0;
  for (const ValueInfo& value : graph.values()) {
    verifyValue(value);
    expect(value.name.empty() || names.insert(value.name).second, "two values are named ",
           value.name);
    inputCount += value.isInput() ? 1 : 0;
  }
  expect(inputCount == graph.inputs().size(), "a value is neither an input nor computed");
  for (NodeId id = 0; id < graph.nodes().size(); ++id) verifyNode(graph, id);
  for (const GraphOutput& output : graph.outputs()) {
    expect(output.value < graph.values().size(), "the output \"", output.name, "\" has no value");
  }
}

}  // namespace heddle
