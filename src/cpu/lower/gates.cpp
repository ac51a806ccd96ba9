#include "cpu/lower/gates.h"

#include <algorithm>

#include "cpu/quantized/matmul_nbits.h"
#include "passes/fuse/gated_products.h"

namespace heddle::cpu {
namespace {

void gatedShape(ShapeCall& call) {
  Dims shape = call.shape();
  shape.back() = call.attributes.integer("N");
  call.setShape(std::move(shape));
}

pattern::Outcome gatedNBits(Rewriter& rewriter, ProductNodes products, Opcode activation) {
  static const OpRef kOp =
      makeOp({.name = std::string(kGatedNBits),
              .signature = "A:F, B:uint8, scales:F, zero_points?:uint8, g_idx?:int32, bias?:F, "
                           "unused?:F, gate_B:uint8, gate_scales:F, gate_zero_points?:uint8, "
                           "gate_g_idx?:int32, gate_bias?:F -> Y:F",
              .attributes = "*",
              .shape = gatedShape});
  const Node& gate = *products[0];
  const Node& up = *products[1];
  if (!up.is("com.microsoft.MatMulNBits") || !hasPackableWeights(rewriter.source(), up)) return {};
  Values operands = rewriter.inputsOf(up);
  operands.resize(kGateOperands + 1);
  for (size_t i = 1; i < gate.inputs.size(); ++i) operands.push_back(rewriter[gate.input(i)]);
  Attributes attributes = up.attributes;
  attributes.set("gate", static_cast<int64_t>(activation));
  return rewriter.builder().add(kOp, operands, attributes)[0];
}

}  // namespace

Graph lowerGates(Graph graph, NearMisses* report) {
  const auto hasBlocks = [](const Node& node) { return node.is("com.microsoft.MatMulNBits"); };
  if (std::ranges::none_of(graph.nodes(), hasBlocks)) return graph;
  return fuseGatedProducts(std::move(graph), SIZE_MAX, gatedNBits, report);
}

}  // namespace heddle::cpu
