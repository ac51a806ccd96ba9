#include "passes/prepare/key_random_ops.h"

#include <algorithm>
#include <numbers>

#include "graph/copier.h"
#include "graph/expressions.h"
#include "ops/control/control_flow.h"
#include "passes/passes.h"

namespace heddle {
namespace {

bool draws(const Node& node) {
  // What a user's expansion builds shows only when it is expanded.
  if (node.op->has(kCustom)) return node.op->expand != nullptr;
  if (!hasSubgraph(node)) return node.op->has(kImpure);
  return std::ranges::any_of(subgraphsOf(node),
                             [](const Graph* body) { return drawsRandomNumbers(*body); });
}

Value extended(Value key, Value index) {
  return concat({key, reshape(cast(index, DType::Int32), {1})}, 0);
}

Value extended(Value key, int64_t index) { return extended(key, key.builder().integer(index)); }

Value uniform(Value key, Value shape) { return emit("heddle.KeyedUniform", {key, shape}); }

/// Each sample is the number of classes whose cumulative weight does not exceed its draw.
Value multinomial(const Node& node, Value logits, Value key) {
  Builder& builder = key.builder();
  const Value weights = emit("Softmax", {cast(logits, DType::Float32)});
  const Value bounds = unsqueeze(emit("CumSum", {weights, builder.integer(1)}), {1});
  const int64_t samples = node.attributes.integer("sample_size");
  const Value drawn = uniform(key, shapeFrom(builder, {dimOf(logits, 0), samples, 1})) *
                      reduce("ReduceMax", bounds, {2}, true);
  const Value passed = emit("LessOrEqual", {bounds, drawn});
  return reduce("ReduceSum", cast(passed, node.attributes.dtype("dtype")), {2}, false);
}

/// Uniform if the node has `low` and `high`, else normal, by the Box-Muller transform.
Value distribution(const Attributes& attributes, Value shape, Value key) {
  if (attributes.has("low")) {
    const double low = attributes.real("low");
    const double width = attributes.real("high") - low;
    return low == 0 && width == 1 ? uniform(key, shape) : uniform(key, shape) * width + low;
  }
  const Value radius = sqrt(log(1 - uniform(extended(key, 0), shape)) * -2);
  const Value angle = uniform(extended(key, 1), shape) * (2 * std::numbers::pi);
  return radius * emit("Cos", {angle}) * attributes.real("scale") + attributes.real("mean");
}

Values inlineKeyed(const Graph& written, const Values& arguments, Value key);

Values keyedLoop(const Node& node, Values operands, Value key) {
  const auto carried = static_cast<ptrdiff_t>(ops::carriedCount(node.attributes));
  operands.resize(std::max<size_t>(operands.size(), 2));
  const auto initial = operands.begin() + 2;
  const auto body = [&](Values parameters) {
    parameters.insert(parameters.end(), initial + carried, operands.end());
    return inlineKeyed(*node.attributes.graph("body"), parameters, extended(key, parameters[0]));
  };
  return ops::makeLoop(key.builder(), operands[0], operands[1], {initial, initial + carried}, body);
}

Values keyed(const Graph& graph, const Node& node, const Values& operands, Value key) {
  if (node.is("Loop")) return keyedLoop(node, operands, key);
  if (node.is("If")) {
    const auto branch = [&](std::string_view name) {
      return inlineKeyed(*node.attributes.graph(name), {operands.begin() + 1, operands.end()}, key);
    };
    return ops::makeIf(
        operands[0], [&] { return branch("then_branch"); }, [&] { return branch("else_branch"); });
  }
  if (node.is("Multinomial")) return {multinomial(node, operands[0], key)};
  const Value shape =
      operands.empty() ? key.builder().ints(node.attributes.ints("shape")) : shapeOf(operands[0]);
  return {cast(distribution(node.attributes, shape, key), graph.value(node.output()).type.dtype)};
}

Values inlineKeyed(const Graph& written, const Values& arguments, Value key) {
  const Graph graph =
      expandOperators(written, [](const Graph&, const Node& node) { return !draws(node); });
  GraphCopier copier(graph, key.builder());
  for (size_t i = 0; i < arguments.size(); ++i) copier.bind(graph.inputs()[i], arguments[i]);

  int64_t place = 0;
  for (const Node& node : graph.nodes()) {
    if (!draws(node)) continue;
    if (node.op->expand) {
      if (node.op->has(kCustom)) continue;
      fail(ErrorCode::Unsupported, node, " draws random numbers, and needs operands of known rank");
    }
    Values operands;
    for (const ValueId id : node.inputs) {
      operands.push_back(id != kNoValue ? copier.copy(id) : Value());
    }
    const Values results = keyed(graph, node, operands, extended(key, place++));
    for (size_t i = 0; i < node.outputs.size(); ++i) copier.bind(node.outputs[i], results[i]);
  }
  return copier.copyAll();
}

}  // namespace

bool drawsRandomNumbers(const Graph& graph) { return std::ranges::any_of(graph.nodes(), draws); }

Graph keyRandomOps(const Graph& graph, std::string_view key) {
  Builder builder(*graph.registry());
  Values inputs;
  for (const ValueId id : graph.inputs()) {
    inputs.push_back(builder.input(graph.value(id).name, graph.value(id).type));
  }
  const Value keyValue = builder.find(key);
  if (!keyValue) fail(ErrorCode::InvalidArgument, "there is no input \"", key, "\"");
  const Values results = inlineKeyed(graph, inputs, keyValue);
  std::vector<GraphOutput> outputs = graph.outputs();
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].value = results[i].id();
  return builder.build(std::move(outputs));
}

}  // namespace heddle
