// Variables, and the builder's methods that use them.

#include <memory>

#include "api/call.h"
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
}

}  // namespace heddle::js
