#include "passes/prepare/flags.h"

#include <algorithm>
#include <map>

#include "graph/copier.h"
#include "ops/control/control_flow.h"
#include "passes/passes.h"

namespace heddle {
namespace {

/// A constant up to this size is taken for a shape or a scale rather than a weight.
constexpr size_t kSlightBytes = 1024;

const Graph& branchOf(const Node& node, bool condition) {
  return *node.attributes.graph(condition ? "then_branch" : "else_branch");
}

bool branchesOn(const Node& node, ValueId flag) { return node.is("If") && node.input(0) == flag; }

/// Whether two plans can each have a copy of the node, and behave and weigh as one would.
bool canBeRepeated(const Graph& graph, const Node& node) {
  const auto isWeight = [&](ValueId id) {
    return id != kNoValue &&
           (graph.value(id).variable || graph.value(id).constant.bytes() > kSlightBytes);
  };
  const auto repeatsInside = [](const Graph* body) {
    return std::ranges::all_of(body->nodes(),
                               [&](const Node& inner) { return canBeRepeated(*body, inner); });
  };
  return !node.op->has(kImpure) && std::ranges::none_of(node.inputs, isWeight) &&
         std::ranges::all_of(subgraphsOf(node), repeatsInside);
}

size_t sizeOfBranches(const Node& node) {
  return branchOf(node, true).nodes().size() + branchOf(node, false).nodes().size();
}

/// Values that take the place of some nodes inside branches.
using StandIns = std::map<const Node*, Value>;

/// Both branches of a merged decoder transpose its embedding table, and each would keep a result of
/// its own. This adds such Transposes outside them. Narrower weights are packed from the table
/// itself.
StandIns hoistTransposedWeights(Builder& builder, const Graph& graph, const Node& choice) {
  StandIns hoisted;
  for (const Graph* branch : subgraphsOf(choice)) {
    for (const Node& node : branch->nodes()) {
      if (!node.is("Transpose") || !branch->value(node.input(0)).isInput()) continue;
      const auto capture = std::ranges::find(branch->inputs(), node.input(0));
      const Tensor& weights =
          graph.value(choice.input(1 + capture - branch->inputs().begin())).constant;
      if (weights.dtype() == DType::Float32 && weights.bytes() > kSlightBytes)
        hoisted[&node] = builder.addCopy(node, {builder.constant(weights)})[0];
    }
  }
  return hoisted;
}

Values inlineWith(const StandIns& standIns, Builder& builder, const Graph& graph,
                  const Values& arguments) {
  GraphCopier copier(graph, builder);
  for (size_t i = 0; i < arguments.size(); ++i) copier.bind(graph.inputs()[i], arguments[i]);
  for (const Node& node : graph.nodes()) {
    if (const auto found = standIns.find(&node); found != standIns.end())
      copier.bind(node.output(), found->second);
    if (!node.is("If") || !graph.value(node.input(0)).isInput()) continue;
    const Tensor condition = copier.copy(node.input(0)).info().constant;
    if (!condition || condition.size() != 1) continue;
    Values captures;
    for (size_t i = 1; i < node.inputs.size(); ++i) captures.push_back(copier.copy(node.inputs[i]));
    const Values results =
        inlineWith(standIns, builder, branchOf(node, condition.intAt(0) != 0), captures);
    for (size_t i = 0; i < results.size(); ++i) copier.bind(node.outputs[i], results[i]);
  }
  return copier.copyAll();
}

}  // namespace

Values inlineSpecialized(Builder& builder, const Graph& graph, const Values& arguments) {
  return inlineWith({}, builder, graph, arguments);
}

ValueId findFlag(const Graph& graph) {
  ValueId flag = kNoValue;
  size_t inside = 0;
  for (const Node& node : graph.nodes()) {
    if (!node.is("If") || sizeOfBranches(node) <= inside) continue;
    const ValueInfo& condition = graph.value(node.input(0));
    if (!condition.isInput() || !condition.type.fixedShape()) continue;
    flag = node.input(0);
    inside = sizeOfBranches(node);
  }
  if (flag == kNoValue || !graph.assignments().empty()) return kNoValue;

  size_t outside = 0;
  for (const Node& node : graph.nodes()) {
    if (branchesOn(node, flag)) continue;
    if (!canBeRepeated(graph, node)) return kNoValue;
    // The Transposes that a session puts around its caches must not change the answer.
    if (!node.is("Transpose")) ++outside;
  }
  return outside < inside ? flag : kNoValue;
}

Graph specializeOnFlag(Graph graph) {
  const ValueId flag = findFlag(graph);
  if (flag == kNoValue) return graph;

  Builder builder(*graph.registry());
  Values arguments;
  for (const ValueId id : graph.inputs())
    arguments.push_back(builder.input(graph.value(id).name, graph.value(id).type));
  // A branch that does not fit its operands is an error only in a run that takes it.
  builder.deferShapeErrors(true);
  const Node& choice = *std::ranges::find_if(
      graph.nodes(), [&](const Node& node) { return branchesOn(node, flag); });
  const StandIns hoisted = hoistTransposedWeights(builder, graph, choice);
  if (graph.nodes().size() == 1 && hoisted.empty()) return graph;

  Value& argument = arguments[std::ranges::find(graph.inputs(), flag) - graph.inputs().begin()];
  const Value condition = argument;
  const auto branch = [&](int64_t value) {
    const Shape shape = condition.type().fixedShape().value();
    argument = builder.constant(Tensor::fromInts(DType::Bool, shape, Ints{value}));
    return inlineWith(hoisted, builder, graph, arguments);
  };
  builder.setNodeName(choice.name);
  const Values results =
      ops::makeIf(condition, [&] { return branch(1); }, [&] { return branch(0); });
  std::vector<GraphOutput> outputs = graph.outputs();
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].value = results[i].id();
  return mergeDuplicates(builder.build(std::move(outputs)));
}

std::vector<BranchPorts> branchesBetween(const Graph& graph, ValueId input, ValueId output) {
  std::vector<BranchPorts> branches;
  const Node* node = graph.producer(output);
  if (node == nullptr || !node->is("If") || node->input(0) != findFlag(graph)) return branches;
  const auto operand = std::find(node->inputs.begin() + 1, node->inputs.end(), input);
  if (operand == node->inputs.end()) return branches;
  const auto result = std::ranges::find(node->outputs, output);
  for (const Graph* body : subgraphsOf(*node)) {
    branches.push_back({*body, body->inputs()[operand - node->inputs.begin() - 1],
                        body->outputs()[result - node->outputs.begin()].value,
                        std::span(node->inputs).subspan(1)});
  }
  return branches;
}

}  // namespace heddle
