// The operators that ONNX Runtime's optimiser writes into convolutional and diffusion models. Most
// take their images channels-last.

#include "graph/expressions.h"
#include "ops/families.h"
#include "ops/nn/channels.h"
#include "ops/nn/window.h"

namespace heddle::ops {
namespace {

Value toChannelsFirst(Value x) {
  if (x.rank() < 3) {
    fail(ErrorCode::ShapeMismatch, "an image must have rank 3 or more, not ", x.rank());
  }
  return transpose(x, channelsFirst(allAxes(x.rank())));
}

/// One of ONNX's operators, whose first operand and result are channels-last if so marked.
Value inLayout(bool isLast, std::string_view op, Values operands, const Attributes& attributes) {
  if (!isLast) return emit(op, operands, attributes);
  operands[0] = toChannelsFirst(operands[0]);
  return transpose(emit(op, operands, attributes), channelsLast(allAxes(operands[0].rank())));
}

Value activatedGroupNorm(const Expansion& call, Value x) {
  const Attributes& attributes = call.attributes;
  const Value y = inLayout(attributes.flag("channels_last"), "GroupNormalization",
                           {x, cast(call[1], x.dtype()), cast(call[2], x.dtype())},
                           attributes.select({"epsilon"}).set("num_groups", call.count("groups")));
  return attributes.flag("activation") ? y * sigmoid(y) : y;
}

Values skipGroupNorm(Expansion& call) {
  call.expectRank(0, 4);
  const bool isLast = call.attributes.flag("channels_last");
  const auto overPixels = [&](Value x) {
    return unsqueeze(x, isLast ? Ints{-3, -2} : Ints{-2, -1});
  };
  const Value skip = call.rank(3) == 2 ? overPixels(call[3]) : call[3];
  call.expectBroadcastsTo(skip.shape(), call.shape());
  const Value sum = (call[4] ? call[0] + overPixels(call[4]) : call[0]) + skip;
  return {activatedGroupNorm(call, sum), sum};
}

Values biasSplitGelu(Expansion& call) {
  const Value x = call[0] + call[1];
  call.expectEqual(floorDiv(x.dim(-1), 2) * 2, x.dim(-1), "the size of two halves and the whole");
  const Value half = dimOf(x, -1) / 2;
  return {slice(x, -1, 0, half) * emit("Gelu", {slice(x, -1, half, half * 2)})};
}

Values planarGridSample(Expansion& call) {
  const std::string& mode = call.attributes.string("mode");
  const std::string standardMode = mode.starts_with("bi") ? mode.substr(2) : mode;
  return {emit("GridSample", call.inputs(), Attributes(call.attributes).set("mode", standardMode))};
}

}  // namespace

void addContribImageOps(OpRegistry& registry) {
  constexpr std::string_view kGroupAttributes =
      "activation:int, channels_last:int=1, epsilon:float=1e-5, groups:int";
  registry.add(
      {.name = "com.microsoft.GroupNorm",
       .signature = "X:F, gamma:F2, beta:F2 -> Y:F",
       .attributes = kGroupAttributes,
       .expand = [](Expansion& call) -> Values { return {activatedGroupNorm(call, call[0])}; }});
  registry.add({.name = "com.microsoft.SkipGroupNorm",
                .signature = "X:F, gamma:F2, beta:F2, skip:F, bias?:F -> Y:F, S?:F",
                .attributes = kGroupAttributes,
                .expand = skipGroupNorm});
  registry.add({.name = "com.microsoft.BiasAdd",
                .signature = "X:F, bias:F, skip:F -> Y:F",
                .expand = [](Expansion& call) -> Values { return {call[0] + call[1] + call[2]}; }});
  registry.add({.name = "com.microsoft.BiasSplitGelu",
                .signature = "X:F, bias:F -> Y:F",
                .expand = biasSplitGelu});
  registry.add({.name = "com.microsoft.GridSample",
                .signature = "X:F, Grid:F -> Y:F",
                .attributes = "align_corners:int=0, mode:bilinear|nearest|bicubic=bilinear, "
                              "padding_mode:zeros|border|reflection=zeros",
                .expand = planarGridSample});
  registry.add({.name = "com.microsoft.NhwcConv",
                .signature = "X:F, W:F, B?:F -> Y:F",
                .attributes = HEDDLE_CONV_ATTRIBUTES,
                .expand = [](Expansion& call) -> Values {
                  return {inLayout(true, "Conv", {call[0], toChannelsFirst(call[1]), call[2]},
                                   call.attributes)};
                }});
  registry.add({.name = "com.microsoft.NhwcMaxPool",
                .signature = "x:I -> y:I",
                .attributes = "auto_pad:string=NOTSET, ceil_mode:int=0, dilations?:ints, "
                              "kernel_shape:ints, pads?:ints, strides?:ints",
                .expand = [](Expansion& call) -> Values {
                  return {inLayout(true, "MaxPool", call.inputs(), call.attributes)};
                }});
  registry.add(
      {.name = "com.microsoft.QLinearConv",
       .signature = "x:I, x_scale:float32, x_zero_point:I, w:I2, w_scale:float32, w_zero_point:I2, "
                    "y_scale:float32, y_zero_point:I3, B?:int32 -> y:I3",
       .attributes = HEDDLE_CONV_ATTRIBUTES ", channels_last:int=0",
       .expand = [](Expansion& call) -> Values {
         return {inLayout(call.attributes.flag("channels_last"), "QLinearConv", call.inputs(),
                          Attributes(call.attributes).erase("channels_last"))};
       }});
}

}  // namespace heddle::ops
