// Matrix products and convolutions of 8-bit integers. MatMulInteger and ConvInteger sum exactly in
// int32; the others scale those sums.

#include <algorithm>

#include "graph/expressions.h"
#include "ops/families.h"
#include "ops/math/matmul.h"
#include "ops/nn/conv.h"
#include "ops/nn/window.h"
#include "ops/quantized/quantization.h"

namespace heddle::ops {
namespace {

void expectBytes(const OpCall& call) {
  for (const size_t i : {0, 1}) {
    if (bitsOf(call.dtype(i)) != 8) {
      fail(ErrorCode::InvalidArgument, "the operands must be int8 or uint8, not ", call.dtype(i));
    }
  }
}

void matMulIntegerShape(ShapeCall& call) {
  expectBytes(call);
  call.setShape(matmulShape(call, call.shape(0), call.shape(1)));
  expectMatMulZeroPoints(call, 2);
}

void convIntegerShape(ShapeCall& call) {
  expectBytes(call);
  call.setShape(unbiasedConvShape(call));
  expectConvZeroPoints(call, 2);
}

/// A scalar as it is; a vector with axes of length one after it.
Value spread(Value parameter, size_t trailingAxes) {
  if (parameter.rank() != 1) return parameter;
  if (parameter.dim(0) == 1) return reshape(parameter, {});
  return unsqueeze(parameter, sequence(1, static_cast<int64_t>(trailingAxes) + 1));
}

Value scaled(Value sums, Value scale) { return cast(sums, DType::Float32) * scale; }

Value requantize(Value sums, Value scale, Value zeroPoint) {
  const Value one = sums.builder().scalar(DType::Float32, 1);
  return quantize(scaled(sums, scale), one, zeroPoint, zeroPoint.dtype());
}

Value withBias(Value x, Value bias) { return bias ? x + bias : x; }

Values expandQLinearMatMul(Expansion& call) {
  const Value sums = emit("MatMulInteger", {call[0], call[3], call[2], call[5]});
  const auto scale = [&](size_t input) { return cast(call[input], DType::Float32); };
  return {requantize(sums, spread(scale(1), 1) * scale(4) / scale(6), call[7])};
}

Values expandQLinearConv(Expansion& call) {
  Value sums = emit("ConvInteger", {call[0], call[3], call[2], call[5]}, call.attributes);
  const size_t spatialRank = call.rank() - 2;
  for (const size_t perFilter : {4, 8}) {
    if (call.has(perFilter)) call.expectBroadcastsTo(call.shape(perFilter), {call.dim(3, 0)});
  }
  if (call.has(8)) sums = sums + spread(call[8], spatialRank);
  const Value scale = reshape(call[1], {}) * spread(call[4], spatialRank) / reshape(call[6], {});
  return {requantize(sums, scale, call[7])};
}

Values expandQGemm(Expansion& call) {
  const auto matrix = [&](size_t input, const char* transposed) {
    if (call[input].type().shape) call.expectRank(input, 2);
    return call.attributes.flag(transposed) ? transpose(call[input], {1, 0}) : call[input];
  };
  const Value product =
      emit("MatMulInteger", {matrix(0, "transA"), matrix(3, "transB"), call[2], call[5]});
  if (call.has(6) && call[6].type().shape && product.type().shape) {
    call.expectBroadcastsTo(call.shape(6), product.shape());
  }
  const Value sums = withBias(product, call[6]);
  const Value scale = call[1] * call.attributes.real("alpha") * call[4];
  if (call.has(7) != call.has(8)) {
    fail(ErrorCode::InvalidArgument, "y_scale and y_zero_point must come together");
  }
  return {call.has(7) ? requantize(sums, scale / call[7], call[8]) : scaled(sums, scale)};
}

Values expandMatMulIntegerToFloat(Expansion& call) {
  const Value sums = emit("MatMulInteger", {call[0], call[1], call[4], call[5]});
  return {withBias(cast(sums, call.dtype(2)) * (call[2] * call[3]), call[6])};
}

Values expandDynamicQuantizeMatMul(Expansion& call) {
  const Values a = call.builder.multiOp("DynamicQuantizeLinear", {call[0]}, {}, 3);
  const Value sums = emit("MatMulInteger", {a[0], call[1], a[2], call[3]});
  return {withBias(scaled(sums, a[1] * call[2]), call[4])};
}

}  // namespace

void expectMatMulZeroPoints(OpCall& call, size_t first) {
  if (call.has(first)) {
    Dims rows = call.shape(0);
    rows.back() = 1;
    if (call.rank(first) == 1 && rows.size() > 1) rows.pop_back();
    call.expectBroadcastsTo(call.shape(first), rows);
  }
  if (call.has(first + 1)) {
    Dims columns = call.shape(1);
    columns[std::max<size_t>(columns.size(), 2) - 2] = 1;
    call.expectBroadcastsTo(call.shape(first + 1), columns);
  }
}

void expectConvZeroPoints(OpCall& call, size_t first) {
  if (call.has(first)) {
    call.expectEqual(product(call.shape(first)), 1, "the size of x_zero_point and one");
  }
  if (call.has(first + 1)) call.expectBroadcastsTo(call.shape(first + 1), {call.dim(1, 0)});
}

void addIntegerProductOps(OpRegistry& registry) {
  registry.add({.name = "MatMulInteger",
                .signature = "A:I, B:I2, a_zero_point?:I, b_zero_point?:I2 -> Y:int32",
                .shape = matMulIntegerShape});
  registry.add({.name = "ConvInteger",
                .signature = "x:I, w:I2, x_zero_point?:I, w_zero_point?:I2 -> y:int32",
                .attributes = HEDDLE_CONV_ATTRIBUTES,
                .shape = convIntegerShape});
  registry.add({.name = "QLinearMatMul",
                .signature = "a:I, a_scale:F, a_zero_point:I, b:I2, b_scale:F, b_zero_point:I2, "
                             "y_scale:F, y_zero_point:I3 -> y:I3",
                .expand = expandQLinearMatMul});
  registry.add({.name = "QLinearConv",
                .signature =
                    "x:I, x_scale:float32, x_zero_point:I, w:I2, w_scale:float32, w_zero_point:I2, "
                    "y_scale:float32, y_zero_point:I3, B?:int32 -> y:I3",
                .attributes = HEDDLE_CONV_ATTRIBUTES,
                .expand = expandQLinearConv});
  registry.add({.name = "com.microsoft.QGemm",
                .signature =
                    "A:I, a_scale:float32, a_zero_point:I, B:I2, b_scale:float32, b_zero_point:I2, "
                    "C?:int32, y_scale?:float32, y_zero_point?:I3 -> Y:any",
                .attributes = "alpha:float=1, transA:int=0, transB:int=0",
                .traits = kAnyRank,
                .expand = expandQGemm});
  registry.add(
      {.name = "com.microsoft.MatMulIntegerToFloat",
       .signature =
           "A:I, B:I2, a_scale:F, b_scale:F, a_zero_point?:I, b_zero_point?:I2, bias?:F -> Y:F",
       .expand = expandMatMulIntegerToFloat});
  registry.add(
      {.name = "com.microsoft.DynamicQuantizeMatMul",
       .signature = "A:float32, B:I, b_scale:float32, b_zero_point?:I, bias?:float32 -> Y:float32",
       .expand = expandDynamicQuantizeMatMul});
}

}  // namespace heddle::ops
