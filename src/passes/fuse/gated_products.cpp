#include "passes/fuse/gated_products.h"

#include <array>

namespace heddle {

Graph fuseGatedProducts(Graph graph, size_t maxBytes, GatedProduct build, NearMisses* report) {
  using namespace pattern;
  const Pattern x = any();
  const auto projection = [&] {
    return anyOf(
        {op("MatMul", {x, constant()}),
         op("com.microsoft.DynamicQuantizeMatMul", {x, constant(), constant(), any()}),
         op("com.microsoft.MatMulNBits", {x, constant(), constant(), any(), any(), any()})});
  };
  const Pattern gate = projection();
  const Pattern up = projection();
  const Pattern activation = anyOf({op("Swish", {gate}), op("Gelu", {gate})});
  const auto replace = [&](Match& m) -> Outcome {
    const std::array products{&m.node(gate), &m.node(up)};
    const std::optional<Operation> operation = operationOf(m.graph(), m.node(activation));
    if (!operation || operation->arguments.size() != 1)
      return decline("the activation has a parameter");
    if (!canJoin(m.graph(), products, maxBytes) || m.info(gate).type != m.info(up).type) {
      return decline("the two products differ in kind or size, or are too large together");
    }
    return build(m.rewriter(), products, operation->opcode);
  };
  return applyRules(std::move(graph), {{"GatedProduct", activation * up, replace}}, report);
}

}  // namespace heddle
