#include "ops/control/control_flow.h"
#include "passes/core/rewriter.h"
#include "passes/passes.h"

namespace heddle {
namespace {

/// Opens a node's bodies with its constant captures inside them, transforms them, and closes them
/// again, which finds what they capture now.
Values transformBodies(Rewriter& rewriter, const Node& node, Pass pass) {
  Builder& builder = rewriter.builder();
  Values operands = rewriter.inputsOf(node);
  std::vector<ValueInfo> infos;
  for (const Value operand : operands) infos.push_back(operand ? operand.info() : ValueInfo());
  const std::vector<ValueInfo> arguments = ops::bodyArguments(node, std::move(infos));

  const size_t captureCount =
      node.is("If") ? operands.size() - 1 : checkedSize(node.attributes.integer("captures"));
  const Values captures(operands.end() - static_cast<ptrdiff_t>(captureCount), operands.end());
  operands.resize(operands.size() - captureCount);
  const auto transformed = [&](std::string_view name, Values parameters) {
    const Graph body = applyEverywhere(specialize(*node.attributes.graph(name), arguments), pass);
    parameters.insert(parameters.end(), captures.begin(), captures.end());
    return builder.inlineGraph(body, parameters);
  };

  if (node.is("If")) {
    return ops::makeIf(
        operands[0], [&] { return transformed("then_branch", {}); },
        [&] { return transformed("else_branch", {}); });
  }
  std::vector<ValueType> types;
  for (size_t i = 0; i < arguments.size() - captureCount; ++i) types.push_back(arguments[i].type);
  operands.resize(types.size());
  Attributes attributes = node.attributes;
  const Region body(builder, types,
                    [&](const Values& parameters) { return transformed("body", parameters); });
  attachBody(builder, body, operands, attributes);
  return builder.add(node.op, operands, attributes, node.outputs.size());
}

}  // namespace

Graph applyEverywhere(Graph graph, Pass pass) {
  const auto hasBodies = [](const Graph&, const Node& node) {
    return hasSubgraph(node) && !node.op->has(kCustom);
  };
  const auto transform = [&](Rewriter& rewriter, const Node& node) -> Values {
    try {
      return transformBodies(rewriter, node, pass);
    } catch (const Error& error) {
      // A body that does not fit its operands is an error only if it is reached.
      if (!isAboutOperands(error)) throw;
      return {};
    }
  };
  return rewriteWhere(pass(std::move(graph)), hasBodies, transform, Visits::AllNodes);
}

}  // namespace heddle
