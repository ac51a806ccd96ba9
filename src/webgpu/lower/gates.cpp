#include <array>

#include "passes/core/pattern.h"
#include "passes/fuse/joint_products.h"
#include "passes/fuse/opcode.h"
#include "webgpu/lower/lower.h"
#include "webgpu/lower/lowered_ops.h"

namespace heddle::webgpu {
namespace {

/// Null for an activation that a gated product lacks.
const char* gateOf(const Graph& graph, const Node& activation) {
  const std::optional<Operation> operation = operationOf(graph, activation);
  if (!operation) return nullptr;
  switch (operation->opcode) {
    case Opcode::Silu: return "Silu";
    case Opcode::Gelu: return "Gelu";
    case Opcode::GeluTanh: return "GeluTanh";
    default: return nullptr;
  }
}

}  // namespace

Graph mergeGates(Graph graph, size_t maxBytes, NearMisses* report) {
  using namespace pattern;
  const Pattern x = any();
  const auto projection = [&] {
    return anyOf(
        {op("MatMul", {x, constant()}),
         op("com.microsoft.MatMulNBits", {x, constant(), constant(), any(), any(), any()})});
  };
  const Pattern gate = projection();
  const Pattern up = projection();
  const Pattern activation = anyOf({op("Swish", {gate}), op("Gelu", {gate})});
  const auto replace = [&](Match& m) -> Outcome {
    const std::array products{&m.node(gate), &m.node(up)};
    const char* function = gateOf(m.graph(), m.node(activation));
    if (function == nullptr) return decline("no shader has this activation");
    if (!canJoin(m.graph(), products, maxBytes) || m.info(gate).type != m.info(up).type) {
      return decline("the two products differ in kind or size, or are too large together");
    }
    JointProduct joint = joinProducts(m.rewriter(), products, Columns::Alternating);
    return gatedProduct(joint.operands, joint.attributes.set("gate", function));
  };
  return applyRules(std::move(graph), {{"GatedProduct", activation * up, replace}}, report);
}

}  // namespace heddle::webgpu
