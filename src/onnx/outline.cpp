#include "onnx/outline.h"

#include <set>

#include "base/error.h"
#include "onnx/upgrades.h"

namespace heddle::onnx {

Outline outlineOf(const Model& model, const OpRegistry& registry, const OpRegistry& customOps) {
  Outline outline;
  std::set<const FunctionProto*> called;
  std::vector<const GraphProto*> pending{&model.graph};
  const auto addSubgraphs = [&](const std::vector<AttributeProto>& attributes) {
    for (const AttributeProto& attribute : attributes) {
      if (attribute.graph) pending.push_back(attribute.graph.get());
    }
  };
  while (!pending.empty()) {
    const GraphProto& graph = *pending.back();
    pending.pop_back();
    for (const NodeProto& node : graph.nodes) {
      const FunctionProto* function = model.functionFor(node, customOps);
      if (node.op == "Constant" && function == nullptr) continue;
      addSubgraphs(node.attributes);
      OperatorUse& entry = outline[node.op];
      ++entry.count;
      if (function != nullptr) {
        if (!called.insert(function).second) continue;
        pending.push_back(&function->body);
        addSubgraphs(function->defaults);
      } else if (!customOps.find(node.op) && !registry.find(successorOf(node.op))) {
        entry.known = false;
      }
    }
  }
  return outline;
}

void expectKnownOperators(const Outline& outline) {
  std::string unknown;
  for (const auto& [op, entry] : outline) {
    if (!entry.known) unknown.append(unknown.empty() ? "" : ", ").append(op);
  }
  if (!unknown.empty()) {
    fail(ErrorCode::Unsupported,
         "the model uses operators that Heddle does not support: ", unknown);
  }
}

}  // namespace heddle::onnx
