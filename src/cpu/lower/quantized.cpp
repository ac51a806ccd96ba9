#include "cpu/lower/quantized.h"

#include "cpu/quantized/integer_epilogue.h"
#include "graph/expressions.h"
#include "ops/math/elementwise.h"
#include "ops/math/matmul.h"
#include "ops/nn/channels.h"
#include "ops/nn/conv.h"
#include "ops/quantized/quantization.h"
#include "passes/layout/permutation.h"
#include "passes/recognize/quantized_forms.h"

namespace heddle::cpu {
namespace {

using Operand = IntegerEpilogue::Operand;

void matMulShape(ShapeCall& call) {
  call.setShape(ops::matmulShape(call, call.shape(0), call.shape(1)));
  ops::expectMatMulZeroPoints(call, Operand::kLeftZero);
}

void convShape(ShapeCall& call) {
  call.setShape(ops::channelsLast(ops::convShape(call, ops::channelsFirst(call.shape()))));
  ops::expectConvZeroPoints(call, Operand::kLeftZero);
}

OpRef makeIntegerProduct(std::string_view name, void (*shape)(ShapeCall&)) {
  return makeOp({.name = std::string(name),
                 .signature = "X:I, W:I2, bias?:float32, residual?:float32, x_zero_point?:I, "
                              "w_zero_point?:I2, offset?:int32, scale?:float32, y_scale?:float32, "
                              "y_zero_point?:I3, table?:I3, terms*:any -> Y:@to",
                 .attributes = "*",
                 .shape = shape});
}

OpRef makeConversion(std::string_view name, uint16_t traits) {
  return makeOp({.name = std::string(name),
                 .signature = "x:T, scale:float32, zero_point?:I -> y:@to",
                 .attributes = "to:int",
                 .traits = static_cast<uint16_t>(kElementwise | kExactDtypes | traits),
                 .shape = ops::keepShape});
}

/// The integer form of a convolution or a matrix product, in that node's layout.
Value addProduct(const Node& node, Values operands) {
  static const OpRef kMatMul = makeIntegerProduct(kIntegerMatMul, matMulShape);
  static const OpRef kConv = makeIntegerProduct(kIntegerConv, convShape);
  Builder& builder = operands[0].builder();
  Attributes attributes = node.attributes;
  attributes.set("to", operands[Operand::kScale] ? DType::Float32 : DType::Int32);
  if (node.resolution == Resolution::Static) {
    operands[Operand::kRightZero] = unlessZero(operands[Operand::kRightZero]);
  }
  if (!node.is("Conv") && !node.is("ConvInteger")) {
    return builder.add(kMatMul, operands, attributes)[0];
  }
  const Ints toLast = ops::channelsLast(allAxes(operands[0].rank()));
  operands[0] = transpose(operands[0], toLast);
  return transpose(builder.add(kConv, operands, attributes)[0], inversePermutation(toLast));
}

Values lowerQuantizedNode(Rewriter& rewriter, const Node& node, bool optimize, NearMisses* report) {
  static const OpRef kChoose = makeOp({.name = std::string(kChooseQuantization),
                                       .signature = "x:float32 -> scale:float32, zero_point:uint8",
                                       .shape = [](ShapeCall& call) {
                                         call.setShape({}, 0);
                                         call.setShape({}, 1);
                                       }});

  const Graph& graph = rewriter.source();
  const auto input = [&](size_t index) { return rewriter[node.input(index)]; };
  if (node.is("MatMulInteger") || node.is("ConvInteger")) {
    return {addProduct(node, {input(0), input(1), {}, {}, input(2), input(3), {}, {}})};
  }
  if (node.is("DynamicQuantizeLinear")) {
    const Values chosen = rewriter.builder().add(kChoose, {input(0)}, {}, 2);
    return {convertQuantized(input(0), chosen[0], chosen[1], DType::Uint8), chosen[0], chosen[1]};
  }
  if (convertsWholeTensor(graph, &node, "QuantizeLinear") ||
      convertsWholeTensor(graph, &node, "DequantizeLinear")) {
    return {convertQuantized(input(0), input(1), input(2), graph.value(node.output()).type.dtype)};
  }
  if (!optimize) return {};
  if (const Value bias = dequantizedBias(rewriter, node)) return {bias};
  const std::optional<QuantizedFactors> factors = quantizedFactorsOf(rewriter, node, report);
  if (!factors) return {};
  const auto& [left, right, leftZero, rightZero, scale] = *factors;
  return {addProduct(node, {left, right, input(2), {}, leftZero, rightZero, {}, scale})};
}

}  // namespace

Value convertQuantized(Value x, Value scale, Value zeroPoint, DType to) {
  static const OpRef kQuantize = makeConversion(kQuantizeBytes, 0);
  static const OpRef kDequantize = makeConversion(kDequantizeBytes, kDequantizes);
  return x.builder().add(isByte(to) ? kQuantize : kDequantize,
                         {x, asScalar(scale), asScalar(zeroPoint)}, {{"to", to}})[0];
}

Graph lowerQuantized(Graph graph, bool optimize, NearMisses* report) {
  if (!hasQuantizedNodes(graph)) return graph;
  return rewrite(std::move(graph), [&](Rewriter& rewriter, const Node& node) {
    return lowerQuantizedNode(rewriter, node, optimize, report);
  });
}

}  // namespace heddle::cpu
