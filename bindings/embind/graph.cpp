// Describes a graph to JavaScript.

#include <algorithm>

#include "boundary.h"
#include "graph/builder.h"
#include "graph/op_def.h"
#include "graph/print.h"
#include "graph_handle.h"
#include "parcel.h"

namespace heddle::js {
namespace {

val describePorts(const std::vector<Port>& ports) {
  return arrayOf(ports, [](const Port& port) { return describe(port.name, port.type); });
}

val graphInputs(const GraphHandle& handle) { return describePorts(inputPorts(*handle.graph)); }
val graphOutputs(const GraphHandle& handle) { return describePorts(outputPorts(*handle.graph)); }
size_t graphNodeCount(const GraphHandle& handle) { return handle.graph->nodes().size(); }

/// As [key, value] pairs, since a key such as `__proto__` cannot be assigned to an object.
val graphMetadata(const GraphHandle& handle) {
  return arrayOf(handle.graph->metadata().properties, [](const auto& entry) {
    return arrayOf(std::vector<std::string>{entry.first, entry.second});
  });
}

/// Those that a subgraph uses are operands of its node, and so among these values too.
bool graphHasVariables(const GraphHandle& handle) {
  const auto isVariable = [](const ValueInfo& value) { return value.variable != nullptr; };
  return !handle.graph->assignments().empty() ||
         std::ranges::any_of(handle.graph->values(), isVariable);
}

val describeNodes(const Graph& graph, Parcel& tensors) {
  const std::vector<std::string> labels = valueLabels(graph);
  const auto label = [&](ValueId id) { return id == kNoValue ? std::string() : labels[id]; };
  return arrayOf(graph.nodes(), [&](const Node& node) {
    return describeNode(node.name, node.op->name, arrayOf(node.inputs, label),
                        arrayOf(node.outputs, label), describeAttributes(node.attributes, tensors));
  });
}

val graphNodes(const GraphHandle& handle, Parcel& tensors) {
  return describeNodes(*handle.graph, tensors);
}

/// Every value under each name that it answers to, with the nodes that write and read it.
val graphValues(const GraphHandle& handle) {
  const Graph& graph = *handle.graph;
  const Uses uses(graph);
  const std::vector<std::string> labels = valueLabels(graph);
  const auto nodeName = [&](NodeId id) { return graph.node(id).name; };
  val values = val::array();
  const auto add = [&](const std::string& name, ValueId id) {
    const ValueInfo& value = graph.value(id);
    std::vector<NodeId> readers(uses.readers(id).begin(), uses.readers(id).end());
    readers.erase(std::ranges::unique(readers).begin(), readers.end());
    val description = describe(name, value.type);
    description.set("producer",
                    value.producer == kNoNode ? val::null() : val(nodeName(value.producer)));
    description.set("consumers", arrayOf(readers, nodeName));
    if (name != labels[id]) description.set("sameAs", labels[id]);
    values.call<void>("push", description);
  };

  for (ValueId id = 0; id < labels.size(); ++id) {
    add(graph.value(id).name.empty() ? labels[id] : graph.value(id).name, id);
  }
  for (const auto& [name, id] : graph.outputs()) add(name, id);
  return values;
}

/// Adds the constant of this name to the parcel, and tells whether there is one.
bool graphConstant(const GraphHandle& handle, const std::string& name, Parcel& parcel) {
  const Graph& graph = *handle.graph;
  const std::vector<std::string> labels = valueLabels(graph);
  ValueId id = graph.find(name);
  if (id == kNoValue) id = static_cast<ValueId>(std::ranges::find(labels, name) - labels.begin());
  if (id == labels.size() || !graph.value(id).isConstant()) return false;
  parcel.data.emplace_back(graph.value(id).constant);
  return true;
}

/// A copy of a node's branch or body, whose inputs and outputs are named by their positions.
/// The caller has checked that the attribute holds a graph.
std::unique_ptr<GraphHandle> graphSubgraph(const GraphHandle& handle, NodeId node,
                                           const std::string& attribute) {
  const Graph& body = *handle.graph->node(node).attributes.graph(attribute);
  Builder builder(*body.registry());
  builder.deferShapeErrors(true);
  Values inputs;
  for (const ValueId id : body.inputs()) {
    inputs.push_back(builder.input(text("input_", inputs.size()), body.value(id).type));
  }
  std::vector<GraphOutput> outputs;
  for (const Value result : builder.inlineGraph(body, inputs)) {
    outputs.push_back({text("output_", outputs.size()), result.id()});
  }
  return std::make_unique<GraphHandle>(builder.build(std::move(outputs)));
}

std::string graphToString(const GraphHandle& handle) { return toString(*handle.graph); }
std::string graphToDot(const GraphHandle& handle) { return toDot(*handle.graph); }

}  // namespace

val describeAttribute(const Attribute& attribute, Parcel& tensors) {
  const auto number = [](auto value) { return static_cast<double>(value); };
  val holder = val::object();
  switch (attribute.kind()) {
    case AttributeKind::Int: return val(number(*attribute.as<int64_t>()));
    case AttributeKind::Float: return val(*attribute.as<double>());
    case AttributeKind::String: return val(*attribute.as<std::string>());
    case AttributeKind::Ints: return arrayOf(*attribute.as<Ints>(), number);
    case AttributeKind::Floats: return arrayOf(*attribute.as<std::vector<double>>(), number);
    case AttributeKind::Strings: return arrayOf(*attribute.as<std::vector<std::string>>());
    case AttributeKind::Tensor:
      holder.set("tensor", tensors.data.size());
      tensors.data.emplace_back(*attribute.as<Tensor>());
      break;
    case AttributeKind::Graph:
      holder.set("nodes", describeNodes(**attribute.as<GraphRef>(), tensors));
      break;
  }
  return holder;
}

val describeNode(const std::string& name, const std::string& op, const val& inputs,
                 const val& outputs, const val& attributes) {
  val description = val::object();
  description.set("name", name);
  description.set("op", op);
  description.set("inputs", inputs);
  description.set("outputs", outputs);
  description.set("attributes", attributes);
  return description;
}

val describeAttributes(const Attributes& attributes, Parcel& tensors) {
  val description = val::object();
  for (const auto& [name, value] : attributes) {
    description.set(name, describeAttribute(value, tensors));
  }
  return description;
}

EMSCRIPTEN_BINDINGS(graph) {
  emscripten::class_<GraphHandle>("Graph");
  expose<graphInputs>("graphInputs");
  expose<graphOutputs>("graphOutputs");
  expose<graphNodeCount>("graphNodeCount");
  expose<graphMetadata>("graphMetadata");
  expose<graphHasVariables>("graphHasVariables");
  expose<graphNodes>("graphNodes");
  expose<graphValues>("graphValues");
  expose<graphConstant>("graphConstant");
  expose<graphSubgraph>("graphSubgraph");
  expose<graphToString>("graphToString");
  expose<graphToDot>("graphToDot");
}

}  // namespace heddle::js
