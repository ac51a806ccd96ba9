// The operators that ONNX Runtime's quantiser writes in place of a float one. Each dequantises its
// operands, applies that one, and quantises the result.
#include "graph/expressions.h"
#include "ops/families.h"
#include "ops/nn/attention.h"
#include "ops/nn/channels.h"
#include "ops/quantized/quantization.h"

namespace heddle::ops {
namespace {

/// The real value of the operand at `first`, which its scale and zero point follow.
Value real(const Expansion& call, size_t first) {
  return emit("DequantizeLinear", {call[first], call[first + 1], call[first + 2]});
}

/// Quantises a result to the first operand's dtype, with the scale and zero point at `first`.
Values requantized(Value y, const Expansion& call, size_t first) {
  return {quantize(y, call[first], call[first + 1], call.dtype())};
}

/// With count_include_pad, this pool divides by the whole window, also where ceil_mode lets that
/// reach past the padding. AveragePool does not, so such a window gets more zeros to count.
Value pool(std::string_view op, Value x, const Attributes& attributes) {
  const Value y = emit(op, {x}, attributes);
  if (attributes.integerOr("ceil_mode", 0) == 0 || !attributes.flag("count_include_pad") ||
      attributes.string("auto_pad").starts_with("SAME")) {
    return y;
  }
  int64_t axis = 2;
  for (const int64_t size : attributes.ints("kernel_shape")) {
    x = padTo(x, axis, dimOf(x, axis) + size, 0);
    ++axis;
  }
  return emit("Slice", {emit(op, {x}, attributes), x.builder().ints(Ints(x.rank())), shapeOf(y)});
}

Values expandPool(Expansion& call, std::string_view op) {
  const Attributes attributes = Attributes(call.attributes).erase("channels_last");
  if (!call.attributes.flag("channels_last")) {
    return requantized(pool(op, real(call, 0), attributes), call, 3);
  }
  call.expectRank(0, 3, kMaxRank);
  const Ints axes = allAxes(call.rank());
  const Value pooled = pool(op, transpose(real(call, 0), channelsFirst(axes)), attributes);
  return requantized(transpose(pooled, channelsLast(axes)), call, 3);
}

Values expandSoftmax(Expansion& call) {
  const Value x = real(call, 0);
  if (call.attributes.integer("opset") >= 13) {
    return requantized(emit("Softmax", {x}, call.attributes.select({"axis"})), call, 3);
  }
  // Before opset 13, Softmax took all axes from `axis` on as one.
  const Value rows = emit("Softmax", {emit("Flatten", {x}, {{"axis", call.axis()}})});
  return requantized(reshape(rows, {shapeOf(x)}), call, 3);
}

Values expandConcat(Expansion& call) {
  if (call.inputCount() % 3 != 2) {
    fail(ErrorCode::InvalidArgument, "each tensor must come with a scale and a zero point");
  }
  Values parts;
  for (size_t i = 2; i < call.inputCount(); i += 3) parts.push_back(real(call, i));
  return {
      quantize(concat(parts, call.attributes.integer("axis")), call[0], call[1], call.dtype(1))};
}

}  // namespace

void addContribQuantizedOps(OpRegistry& registry) {
  constexpr std::string_view kUnary =
      "X:I, X_scale:float32, X_zero_point?:I, Y_scale:float32, Y_zero_point?:I -> Y:I";
  constexpr std::string_view kBinary =
      "A:I, A_scale:float32, A_zero_point?:I, B:I, B_scale:float32, B_zero_point?:I, "
      "C_scale:float32, C_zero_point?:I -> C:I";
  const auto add = [&](const char* name, std::string_view signature, std::string_view attributes,
                       Values (*expand)(Expansion&)) {
    registry.add({.name = text("com.microsoft.QLinear", name),
                  .signature = signature,
                  .attributes = attributes,
                  .expand = expand});
  };
  add("Add", kBinary, "",
      [](Expansion& call) { return requantized(real(call, 0) + real(call, 3), call, 6); });
  add("Mul", kBinary, "",
      [](Expansion& call) { return requantized(real(call, 0) * real(call, 3), call, 6); });
  add("Sigmoid", kUnary, "",
      [](Expansion& call) { return requantized(sigmoid(real(call, 0)), call, 3); });
  add("LeakyRelu", kUnary, "alpha:float=0.01", [](Expansion& call) {
    return requantized(emit("LeakyRelu", {real(call, 0)}, call.attributes), call, 3);
  });
  add("Softmax", kUnary, "axis:int=-1, opset:int", expandSoftmax);
  add("AveragePool", kUnary,
      "auto_pad:string=NOTSET, ceil_mode:int=0, channels_last:int=0, count_include_pad:int=0, "
      "kernel_shape:ints, pads?:ints, strides?:ints",
      [](Expansion& call) { return expandPool(call, "AveragePool"); });
  add("GlobalAveragePool", kUnary, "channels_last:int=0",
      [](Expansion& call) { return expandPool(call, "GlobalAveragePool"); });
  add("ReduceMean", kUnary, "axes:ints, keepdims:int", [](Expansion& call) {
    const Value mean =
        emit("ReduceMean", {real(call, 0), call.builder.ints(call.attributes.ints("axes"))},
             call.attributes.select({"keepdims"}));
    return requantized(mean, call, 3);
  });
  add("Concat", "Y_scale:float32, Y_zero_point:I, inputs+:any -> Y:I", "axis:int", expandConcat);
  add("Where",
      "condition:bool, X:I, x_scale:float32, x_zero_point:I, Y:I, y_scale:float32, y_zero_point:I, "
      "z_scale:float32, z_zero_point:I -> Z:I",
      "", [](Expansion& call) -> Values {
        return {quantize(where(call[0], real(call, 1), real(call, 4)), call[7], call[8],
                         call.dtype(1))};
      });
}

}  // namespace heddle::ops
