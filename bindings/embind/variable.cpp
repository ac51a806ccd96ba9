// Variables, and what puts them into graphs.

#include <memory>

#include "api/call.h"
#include "autodiff/adapters.h"
#include "boundary.h"
#include "graph/print.h"
#include "graph_handle.h"
#include "parcel.h"
#include "values.h"

namespace heddle::js {
namespace {

/// JavaScript's share of a variable.
struct VariableHandle {
  VariableRef variable;
};

std::unique_ptr<VariableHandle> variableCreate(const Parcel& initial, bool trainable) {
  return std::make_unique<VariableHandle>(
      std::make_shared<Variable>(initial.data[0].tensor, trainable));
}

void variableRead(const VariableHandle& handle, Parcel& parcel) {
  parcel.data.emplace_back(handle.variable->value());
}

/// Allocates nothing, since the two share the elements.
void variableCopy(const VariableHandle& target, const VariableHandle& source) {
  target.variable->write(source.variable->value());
}

ValueId builderVariable(Builder& builder, const VariableHandle& handle) {
  return publish(builder.variable(handle.variable));
}

void builderAssign(Builder& builder, const VariableHandle& handle, int id) {
  builder.assign(handle.variable, valueAt(builder, id));
}

/// The id and the name of each weight. Their tensors are put in `tensors`.
val graphWeights(const GraphHandle& handle, Parcel& tensors) {
  const Graph& graph = *handle.graph;
  const std::vector<std::string> labels = valueLabels(graph);
  return arrayOf(weightsOf(graph), [&](ValueId id) {
    const ValueInfo& value = graph.value(id);
    tensors.data.emplace_back(value.constant);
    val weight = val::object();
    weight.set("id", id);
    weight.set("name", value.name.empty() ? labels[id] : value.name);
    return weight;
  });
}

/// `inputs` holds [name, id of an argument] pairs, and `weights` [id of a weight, variable] pairs.
val builderCall(Builder& builder, const GraphHandle& handle, const val& inputs,
                const val& weights) {
  std::map<std::string, Value> arguments;
  for (const val& input : itemsOf(inputs)) {
    arguments[input[0].as<std::string>()] = valueAt(builder, input[1].as<int>());
  }
  std::map<ValueId, VariableRef> variables;
  for (const val& weight : itemsOf(weights)) {
    variables[weight[0].as<ValueId>()] = weight[1].as<const VariableHandle&>().variable;
  }
  return publishAll(call(builder, *handle.graph, arguments, variables));
}

std::unique_ptr<GraphHandle> graphWithFloatActivations(const GraphHandle& handle) {
  return std::make_unique<GraphHandle>(withFloatActivations(*handle.graph));
}

val graphWeightProducts(const GraphHandle& handle) {
  const Graph& graph = *handle.graph;
  const std::vector<std::string> labels = valueLabels(graph);
  return arrayOf(findWeightProducts(graph), [&](const WeightProduct& found) {
    const std::string& name = graph.value(found.weight).name;
    val product = val::object();
    product.set("id", found.node->output());
    product.set("node", found.node->name);
    product.set("weight", name.empty() ? labels[found.weight] : name);
    product.set("inputs", static_cast<double>(found.inputs));
    product.set("outputs", static_cast<double>(found.outputs));
    product.set("isHead", found.isHead);
    return product;
  });
}

/// `list` holds [id of a product, down, up] triples.
std::unique_ptr<GraphHandle> graphWithAdapters(const GraphHandle& handle, const val& list,
                                               double scale) {
  std::vector<Adapter> adapters;
  for (const val& item : itemsOf(list)) {
    adapters.push_back({item[0].as<ValueId>(), item[1].as<const VariableHandle&>().variable,
                        item[2].as<const VariableHandle&>().variable});
  }
  return std::make_unique<GraphHandle>(addAdapters(*handle.graph, adapters, scale));
}

}  // namespace

EMSCRIPTEN_BINDINGS(variable) {
  emscripten::class_<VariableHandle>("Variable");
  expose<variableCreate>("variableCreate");
  expose<variableRead>("variableRead");
  expose<variableCopy>("variableCopy");
  expose<builderVariable>("builderVariable");
  expose<builderAssign>("builderAssign");
  expose<graphWeights>("graphWeights");
  expose<builderCall>("builderCall");
  expose<graphWithFloatActivations>("graphWithFloatActivations");
  expose<graphWeightProducts>("graphWeightProducts");
  expose<graphWithAdapters>("graphWithAdapters");
}

}  // namespace heddle::js
