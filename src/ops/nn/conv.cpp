// Convolutions, over any number of spatial axes.
#include "ops/nn/conv.h"

#include <array>

#include "graph/expressions.h"
#include "ops/families.h"
#include "ops/nn/window.h"

namespace heddle::ops {
namespace {

std::span<const Dim> spatial(const Dims& shape) { return std::span(shape).subspan(2); }

/// Checks what both directions share, and returns the number of groups.
int64_t checkWeights(OpCall& call, const Dims& x) {
  if (x.size() < 3) {
    fail(ErrorCode::ShapeMismatch, "the input needs a batch, channels and a spatial axis");
  }
  call.expectRank(1, x.size());
  const std::span<const Dim> kernel = spatial(call.shape(1));
  const Ints declared = call.attributes.intsOr("kernel_shape", {});
  if (!declared.empty() && declared.size() != kernel.size()) {
    fail(ErrorCode::InvalidArgument, "kernel_shape must have ", kernel.size(), " elements, but is ",
         declared);
  }
  for (size_t axis = 0; axis < declared.size(); ++axis) {
    call.expectEqual(kernel[axis], declared[axis], "kernel_shape and the weights' shape");
  }

  const int64_t groups = call.count("group");
  const Dim& filters = call.dim(1, 0);
  call.expectEqual(filters, floorDiv(filters, groups) * groups,
                   "the weights' first dimension and the multiple of `group` below it");
  return groups;
}

Dims resultShape(OpCall& call, const Dim& batch, const Dim& channels, Dims sizes) {
  if (call.has(2)) {
    call.expectRank(2, 1);
    call.expectEqual(call.dim(2, 0), channels, "the bias's length and the result's channels");
  }
  sizes.insert(sizes.begin(), {batch, channels});
  return sizes;
}

/// ONNX Runtime's activations, whose settings come in a list.
Value activated(Value x, const std::string& activation, const std::vector<double>& settings) {
  const bool twoSettings = activation == "Clip" || activation == "HardSigmoid";
  const size_t count = twoSettings ? 2 : static_cast<size_t>(activation == "LeakyRelu");
  if (settings.size() < count) {
    fail(ErrorCode::InvalidArgument, activation, " needs ", count, " activation_params");
  }
  if (activation == "Clip") {
    Builder& builder = x.builder();
    return emit("Clip", {x, builder.scalar(x.dtype(), settings[0]),
                         builder.scalar(x.dtype(), settings[1])});
  }
  Attributes attributes;
  if (count > 0) attributes.set("alpha", settings[0]);
  if (count > 1) attributes.set("beta", settings[1]);
  return emit(activation, {x}, attributes);
}

Values expandFusedConv(Expansion& call) {
  const Attributes& attributes = call.attributes;
  Value y = emit("Conv", {call[0], call[1], call[2]},
                 Attributes(attributes).erase("activation").erase("activation_params"));
  if (call.has(3)) y = y + call[3];
  if (!attributes.has("activation")) return {y};
  return {activated(y, attributes.string("activation"),
                    attributes.has("activation_params") ? attributes.reals("activation_params")
                                                        : std::vector<double>())};
}

}  // namespace

Dims convShape(OpCall& call, const Dims& x) {
  const int64_t groups = checkWeights(call, x);
  const Dims& weights = call.shape(1);
  call.expectEqual(x[1], weights[1] * groups, "the channels of the input and of the weights");
  return resultShape(call, x[0], weights[0], windowPositions(call, spatial(x), spatial(weights)));
}

Dims unbiasedConvShape(OpCall& call) {
  const std::array operands = {&call.info(0), &call.info(1)};
  OpCall convolution(operands, call.attributes, 1);
  Dims shape = convShape(convolution, call.shape(0));
  for (const auto& [kind, a, b] : convolution.conditions()) call.assume(kind, a, b);
  return shape;
}

Dims convTransposeShape(OpCall& call, const Dims& x) {
  const int64_t groups = checkWeights(call, x);
  const Dims& weights = call.shape(1);
  call.expectEqual(x[1], weights[0], "the channels of the input and of the weights");
  return resultShape(call, x[0], weights[1] * groups,
                     transposedWindowSizes(call, spatial(x), spatial(weights)));
}

void addConvOps(OpRegistry& registry) {
  registry.add({.name = "Conv",
                .signature = "X:F, W:F, B?:F -> Y:F",
                .attributes = HEDDLE_CONV_ATTRIBUTES,
                .shape = [](ShapeCall& call) { call.setShape(convShape(call, call.shape())); }});
  registry.add(
      {.name = "ConvTranspose",
       .signature = "X:F, W:F, B?:F -> Y:F",
       .attributes = HEDDLE_CONV_ATTRIBUTES ", output_padding?:ints, output_shape?:ints",
       .shape = [](ShapeCall& call) { call.setShape(convTransposeShape(call, call.shape())); }});
  registry.add({.name = "com.microsoft.FusedConv",
                .signature = "X:F, W:F, B?:F, Z?:F -> Y:F",
                .attributes = HEDDLE_CONV_ATTRIBUTES
                ", activation?:Relu|Tanh|Sigmoid|LeakyRelu|Clip|HardSigmoid, "
                "activation_params?:floats",
                .expand = expandFusedConv});
}

}  // namespace heddle::ops
