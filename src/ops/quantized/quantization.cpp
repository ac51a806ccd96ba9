// Moving between real and quantised values.

#include "ops/quantized/quantization.h"

#include "graph/expressions.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {

/// A scale and a zero point serve the whole tensor, each index of an axis, or each block of one.
void checkParameters(ShapeCall& call) {
  const int64_t blockSize = call.attributes.integer("block_size");
  if (blockSize < 0) fail(ErrorCode::InvalidArgument, "block_size is negative: ", blockSize);
  const Dim count = product(call.shape(1));
  if (!count.isConstant()) return call.recheck();
  if (count == 1) {
    if (call.has(2))
      call.expectEqual(product(call.shape(2)), 1, "the numbers of scales and zero points");
    return;
  }
  if (call.has(2)) {
    call.expectSameShape(call.shape(1), call.shape(2), "the shapes of scale and zero point");
  }
  if (blockSize > 0)
    return expectBlocks(call, call.shape(1), call.shape(0), call.axis(), blockSize);
  call.expectRank(1, 1);
  call.expectEqual(count, call.shape(0)[call.axis()], "the number of scales and the axis");
}

bool isQuantized(DType dtype) {
  return isInteger(dtype) ? bitsOf(dtype) <= 16
                          : isFloat(dtype) && bitsOf(dtype) <= 8 && dtype != DType::Float8E8M0;
}

bool isReal(DType dtype) { return dtype == DType::Float32 || isHalfFloat(dtype); }

void expectDType(bool accepted, const char* name, DType dtype) {
  if (!accepted) fail(ErrorCode::InvalidArgument, name, " cannot be ", dtype);
}

DType dtypeOr(const Attributes& attributes, const char* name, DType otherwise) {
  return attributes.flag(name) ? attributes.dtype(name) : otherwise;
}

void quantizeShape(ShapeCall& call) {
  const DType dtype =
      dtypeOr(call.attributes, "output_dtype", call.has(2) ? call.dtype(2) : DType::Uint8);
  const DType precision = dtypeOr(call.attributes, "precision", DType::Float32);
  const DType scale = call.dtype(1);
  expectDType(isReal(call.dtype()) || call.dtype() == DType::Int32, "x", call.dtype());
  expectDType(isReal(scale) || scale == DType::Int32 || scale == DType::Float8E8M0, "y_scale",
              scale);
  expectDType(isReal(precision), "precision", precision);
  expectDType(isQuantized(dtype), "the result", dtype);
  if (call.has(2) && call.dtype(2) != dtype) {
    fail(ErrorCode::InvalidArgument, "output_dtype is ", dtype, ", but the zero point is ",
         call.dtype(2));
  }
  // The dtype comes first, since a node that has to wait for its operands' ranks needs it too.
  call.setType({.dtype = dtype});
  checkParameters(call);
  call.setShape(call.shape());
}

void dequantizeShape(ShapeCall& call) {
  const DType dtype = dtypeOr(call.attributes, "output_dtype", call.dtype(1));
  expectDType(isQuantized(call.dtype()) || call.dtype() == DType::Int32, "x", call.dtype());
  expectDType(isReal(call.dtype(1)) || call.dtype(1) == DType::Float8E8M0, "x_scale",
              call.dtype(1));
  expectDType(isReal(dtype), "the result", dtype);
  checkParameters(call);
  call.setShape(call.shape());
}

Values expandDynamicQuantize(Expansion& call) {
  const Value x = call[0];
  const Ints axes = allAxes(x.rank());
  const Value low = minimum(reduce("ReduceMin", x, axes, false), 0);
  const Value range = maximum(reduce("ReduceMax", x, axes, false), 0) - low;
  const Value scale = where(equal(range, 0), 1, range / 255);
  const Value zeroPoint = quantize(-low, scale, {}, DType::Uint8);
  return {quantize(x, scale, zeroPoint, DType::Uint8), scale, zeroPoint};
}

}  // namespace

void expectBlocks(OpCall& call, const Dims& parameters, const Dims& data, size_t axis,
                  int64_t blockSize) {
  Dims blocks = data;
  blocks[axis] = ceilDiv(data[axis], blockSize);
  call.expectSameShape(parameters, blocks, "the numbers of quantisation parameters and of blocks");
}

Value quantize(Value x, Value scale, Value zeroPoint, DType dtype) {
  return emit("QuantizeLinear", {x, scale, zeroPoint}, {{"output_dtype", dtype}});
}

void addQuantizationOps(OpRegistry& registry) {
  registry.add(
      {.name = "QuantizeLinear",
       .signature = "x:T, y_scale:T2, y_zero_point?:T3 -> y:any",
       .attributes =
           "axis:int=1, block_size:int=0, output_dtype:int=0, precision:int=0, saturate:int=1",
       .traits = kExactDtypes | kAnyRank,
       .shape = quantizeShape});
  registry.add({.name = "DequantizeLinear",
                .signature = "x:T, x_scale:T2, x_zero_point?:T -> y:@output_dtype|T2",
                .attributes = "axis:int=1, block_size:int=0, output_dtype:int=0",
                .traits = kExactDtypes | kDequantizes,
                .shape = dequantizeShape});
  registry.add({.name = "DynamicQuantizeLinear",
                .signature = "x:float32 -> y:uint8, y_scale:float32, y_zero_point:uint8",
                .expand = expandDynamicQuantize});
  registry.add({.name = "com.microsoft.QuantizeLinear",
                .signature = "x:F, y_scale:F, y_zero_point?:T -> y:any",
                .attributes = "axis:int=1",
                .traits = kAnyRank,
                .expand = [](Expansion& call) -> Values {
                  return {emit("QuantizeLinear", call.inputs(), call.attributes)};
                }});
  registry.add({.name = "com.microsoft.DequantizeLinear",
                .signature = "x:T, x_scale:F, x_zero_point?:T -> y:F",
                .attributes = "axis:int=1",
                .traits = kExactDtypes | kDequantizes,
                .expand = [](Expansion& call) -> Values {
                  return {emit("DequantizeLinear", call.inputs(), call.attributes)};
                }});
}

}  // namespace heddle::ops
