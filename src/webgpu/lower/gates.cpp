#include "passes/fuse/gated_products.h"
#include "webgpu/lower/lower.h"
#include "webgpu/lower/lowered_ops.h"

namespace heddle::webgpu {
namespace {

pattern::Outcome joinAlternately(Rewriter& rewriter, ProductNodes products, Opcode activation) {
  JointProduct joint = joinProducts(rewriter, products, Columns::Alternating);
  joint.attributes.set("gate", std::string(opcodeName(activation)));
  const bool isDynamic = products[0]->is("com.microsoft.DynamicQuantizeMatMul");
  return (isDynamic ? dynamicProduct : gatedProduct)(joint.operands, joint.attributes);
}

}  // namespace

Graph mergeGates(Graph graph, size_t maxBytes, NearMisses* report) {
  return fuseGatedProducts(std::move(graph), maxBytes, joinAlternately, report);
}

}  // namespace heddle::webgpu
