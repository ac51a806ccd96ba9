#include "cpu/lower_quantized.h"

#include <algorithm>

#include "cpu/integer_epilogue.h"
#include "graph/expressions.h"
#include "ops/channels.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/quantization.h"
#include "passes/permutation.h"
#include "passes/rewriter.h"

namespace heddle::cpu {
namespace {

using Operand = IntegerEpilogue::Operand;

/// Up to this depth, no sum of products of 8-bit differences leaves int32.
constexpr size_t kSafeDepth = INT32_MAX / (255 * 255);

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
                              "y_zero_point?:I3, terms*:any -> Y:@to",
                 .attributes = "*",
                 .shape = shape});
}

OpRef makeConversion(std::string_view name) {
  return makeOp({.name = std::string(name),
                 .signature = "x:T, scale:float32, zero_point?:I -> y:@to",
                 .attributes = "to:int",
                 .traits = kElementwise | kExactDtypes | kDequantizes,
                 .shape = ops::keepShape});
}

bool isByte(DType dtype) { return dtype == DType::Int8 || dtype == DType::Uint8; }

bool hasOneElement(const ValueInfo& value) {
  return value.type.shape && product(*value.type.shape) == 1;
}

Value asScalar(Value value) { return value && value.rank() > 0 ? reshape(value, {}) : value; }

/// Omitted if it is known to be zero.
Value unlessZero(Value zeroPoint) {
  if (!zeroPoint || !zeroPoint.info().isConstant()) return zeroPoint;
  const auto bytes = zeroPoint.info().constant.elements<uint8_t>();
  return std::ranges::all_of(bytes, std::logical_not()) ? Value() : zeroPoint;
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

Value convertQuantized(Value x, Value scale, Value zeroPoint, DType to) {
  static const OpRef kQuantize = makeConversion(kQuantizeBytes);
  static const OpRef kDequantize = makeConversion(kDequantizeBytes);
  return x.builder().add(isByte(to) ? kQuantize : kDequantize,
                         {x, asScalar(scale), asScalar(zeroPoint)}, {{"to", to}})[0];
}

/// Whether the node quantises or dequantises between float32 and bytes, and is proved to be valid.
bool convertsBytes(const Graph& graph, const Node* node, std::string_view op) {
  if (node == nullptr || !node->is(op) || node->resolution != Resolution::Static) return false;
  const auto dtype = [&](ValueId id) { return graph.value(id).type.dtype; };
  const bool quantizes = op == "QuantizeLinear";
  if (quantizes && node->attributes.flag("precision")) return false;
  return dtype(node->input(1)) == DType::Float32 &&
         dtype(quantizes ? node->input(0) : node->output()) == DType::Float32 &&
         isByte(dtype(quantizes ? node->output() : node->input(0)));
}

bool convertsWholeTensor(const Graph& graph, const Node* node, std::string_view op) {
  return convertsBytes(graph, node, op) && hasOneElement(graph.value(node->input(1)));
}

/// A float product of dequantised operands, as an integer one; omitted if it is not of that kind.
Value recognizeProduct(Rewriter& rewriter, const Node& node) {
  const Graph& graph = rewriter.source();
  const Node* left = graph.producer(node.input(0));
  const Node* right = graph.producer(node.input(1));
  // Gemm's expansion transposes the weights after they have been dequantised.
  const bool transposed = right != nullptr && right->is("Transpose") && node.is("MatMul") &&
                          right->resolution == Resolution::Static &&
                          graph.value(right->output()).type.shape.value().size() == 2 &&
                          permutationOf(*right, 2) == Ints{1, 0};
  if (transposed) right = graph.producer(right->input(0));
  if (!convertsWholeTensor(graph, left, "DequantizeLinear") ||
      !convertsBytes(graph, right, "DequantizeLinear")) {
    return {};
  }
  const Tensor* weights = rewriter.constant(right->input(0));
  if (weights == nullptr || weights->size() == 0) return {};
  if (node.is("MatMul") && weights->rank() != 2) return {};
  const size_t columnAxis = node.is("Conv") || transposed ? 0 : 1;
  if (weights->size() / static_cast<size_t>(weights->shape()[columnAxis]) > kSafeDepth) return {};

  Value scale = rewriter[right->input(1)];
  Value zeroPoint = rewriter[right->input(2)];
  if (hasOneElement(scale.info())) {
    scale = asScalar(scale);
    zeroPoint = asScalar(zeroPoint);
  } else if (right->attributes.flag("block_size") ||
             normalizeAxis(right->attributes.integer("axis"), weights->rank()) != columnAxis) {
    return {};
  }
  Values operands(Operand::kScale + 1);
  operands[0] = rewriter[left->input(0)];
  operands[1] = rewriter[right->input(0)];
  if (transposed) operands[1] = transpose(operands[1], {1, 0});
  operands[Epilogue::kBias] = rewriter[node.input(2)];
  operands[Operand::kLeftZero] = asScalar(rewriter[left->input(2)]);
  operands[Operand::kRightZero] = zeroPoint;
  operands[Operand::kScale] = asScalar(rewriter[left->input(1)]) * scale;
  return addProduct(node, operands);
}

/// A bias is small, and as a float no larger, so it is spelled in a way that folds.
bool dequantizesBias(const Graph& graph, const Node& node) {
  if (!node.is("DequantizeLinear") || node.resolution != Resolution::Static) return false;
  const Tensor& x = graph.value(node.input(0)).constant;
  return x.dtype() == DType::Int32 && x.rank() == 1 && !node.attributes.flag("block_size") &&
         graph.value(node.output()).type.dtype == DType::Float32;
}

Values lowerQuantizedNode(Rewriter& rewriter, const Node& node, bool optimize) {
  static const OpRef kChoose = makeOp({.name = std::string(kChooseQuantization),
                                       .signature = "x:float32 -> scale:float32, zero_point:uint8",
                                       .shape = [](ShapeCall& call) {
                                         call.setShape({}, 0);
                                         call.setShape({}, 1);
                                       }});
  if (node.resolution == Resolution::Deferred) return {};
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
  if (dequantizesBias(graph, node)) {
    const auto real = [&](size_t index) {
      const Value value = cast(input(index), DType::Float32);
      return hasOneElement(value.info()) && index > 0 ? asScalar(value) : value;
    };
    return {(input(2) ? real(0) - real(2) : real(0)) * real(1)};
  }
  const bool multiplies = node.is("Conv") || node.is("MatMul");
  const Value product = multiplies ? recognizeProduct(rewriter, node) : Value();
  return product ? Values{product} : Values();
}

}  // namespace

Graph lowerQuantized(Graph graph, bool optimize) {
  const auto isQuantized = [](const Node& node) {
    return node.is("MatMulInteger") || node.is("ConvInteger") || node.is("QuantizeLinear") ||
           node.is("DequantizeLinear") || node.is("DynamicQuantizeLinear");
  };
  if (std::ranges::none_of(graph.nodes(), isQuantized)) return graph;
  return rewrite(std::move(graph), [&](Rewriter& rewriter, const Node& node) {
    return lowerQuantizedNode(rewriter, node, optimize);
  });
}

}  // namespace heddle::cpu
