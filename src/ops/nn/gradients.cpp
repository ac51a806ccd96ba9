// Operators that serve gradients. Each has an expansion into standard ones, so a backend needs a
// kernel only where that pays, and an exported graph holds none of them.
#include "ops/nn/gradients.h"

#include "graph/expressions.h"
#include "ops/families.h"
#include "ops/nn/window.h"

namespace heddle::ops {
namespace {

Value spatialSizes(Value x) { return shapeOf(x, 2, static_cast<int64_t>(x.rank())); }

Ints settingsOr(const Attributes& attributes, const char* name, size_t length, int64_t fallback) {
  Ints settings = attributes.intsOr(name, {});
  settings.resize(length, fallback);
  return settings;
}

/// Checks that the gradient has a pixel for each window on the image.
void expectWindows(ShapeCall& call, const Dims& image, const Dims& gradient, const Dims& kernel) {
  call.expectEqual(image[0], gradient[0], "the batch sizes");
  const Dims positions = windowPositions(call, std::span(image).subspan(2), kernel);
  for (size_t axis = 0; axis < positions.size(); ++axis) {
    call.expectEqual(positions[axis], gradient[axis + 2],
                     "the numbers of windows and of gradients");
  }
}

template <Dims (*kRule)(ShapeCall&, const Dims&, const Dims&)>
void imageGradientShape(ShapeCall& call) {
  call.expectRank(0, 3, kMaxRank - 1);
  call.expectRank(1, call.rank());
  call.setShape(kRule(call, call.shape(0), call.shape(1)));
}

/// A convolution in which the batch and the channels change roles, and so do the strides and the
/// dilations: the gradient is its filters.
Values expandConvWeightGradient(Expansion& call) {
  const Value x = call[0];
  const size_t rank = x.rank() - 2;
  const Attributes& attributes = call.attributes;
  const int64_t groups = attributes.integer("group");
  const Value batch = dimOf(x, 0);
  const Value channels = dimOf(x, 1) / groups;
  Ints swapped = allAxes(x.rank());
  std::swap(swapped[0], swapped[1]);
  Ints reversed = sequence(0, static_cast<int64_t>(x.rank()) + 1);
  std::swap(reversed[0], reversed[2]);

  const Value grouped = transpose(reshape(x, {batch, groups, channels, spatialSizes(x)}), reversed);
  const Value sums = emit(
      "Conv",
      {reshape(grouped, {channels, batch * groups, spatialSizes(x)}), transpose(call[1], swapped)},
      attributes.select({"group", "pads"})
          .set("strides", settingsOr(attributes, "dilations", rank, 1))
          .set("dilations", settingsOr(attributes, "strides", rank, 1)));
  // What the windows leave over of the image would be further taps.
  const Value taps = emit("Slice", {sums, call.builder.ints(Ints(rank, 0)), call[2],
                                    call.builder.ints(sequence(2, std::ssize(swapped)))});
  return {transpose(taps, swapped)};
}

Values expandPoolGradient(Expansion& call) {
  Builder& builder = call.builder;
  const Value x = call[0];
  const Value g = call[1];
  const Attributes& attributes = call.attributes;
  if (attributes.string("reduction") == "max") {
    const auto flat = [](Value value) { return reshape(value, {-1}); };
    const Value winners = builder.multiOp("MaxPool", {x}, poolWindow(attributes), 2)[1];
    // A window that lies wholly in the padding has no winner.
    const Value sums = emit("ScatterElements",
                            {full(builder, {shapeOf(flat(x))}, x.dtype(), 0), flat(winners),
                             flat(where(less(winners, 0), 0, g))},
                            {{"reduction", "add"}});
    return {reshape(sums, {shapeOf(x)})};
  }
  const Value kernel = builder.ints(attributes.ints("kernel_shape"));
  const Value sums = emit("ConvTranspose",
                          {reshape(g, {dimOf(g, 0) * dimOf(g, 1), 1, spatialSizes(g)}),
                           full(builder, {1, 1, kernel}, x.dtype(), 1)},
                          attributes.select({"strides", "dilations"}));
  return {reshape(padImage(sums, -coveringPads(attributes, x, g, kernel)), {shapeOf(x)})};
}

}  // namespace

Value coveringPads(const Attributes& attributes, Value image, Value positions, Value kernel) {
  const size_t rank = image.rank() - 2;
  const auto setting = [&](const char* name, int64_t fallback) {
    return image.builder().ints(settingsOr(attributes, name, rank, fallback));
  };
  const Value covered = (spatialSizes(positions) - 1) * setting("strides", 1) +
                        (kernel - 1) * setting("dilations", 1) + 1;
  const Value missing = covered - spatialSizes(image);
  Value before = setting("pads", 0);
  const std::string& mode = attributes.string("auto_pad");
  if (mode.starts_with("SAME") || !attributes.intsOr("output_shape", {}).empty()) {
    const Value total = maximum(missing + setting("output_padding", 0), 0);
    before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
  }
  return concat({before, missing - before}, 0);
}

Value padImage(Value image, Value pads) {
  const Value axes = image.builder().ints(sequence(2, static_cast<int64_t>(image.rank())));
  return emit("Pad", {image, pads, {}, axes});
}

Attributes poolWindow(const Attributes& attributes) {
  return attributes.select(
      {"kernel_shape", "strides", "dilations", "pads", "ceil_mode", "auto_pad"});
}

Dims convWeightGradientShape(ShapeCall& call, const Dims& image, const Dims& gradient) {
  const int64_t groups = call.count("group");
  for (const Dim& channels : {image[1], gradient[1]}) {
    call.expectEqual(channels, floorDiv(channels, groups) * groups,
                     "the channels and the multiple of `group` below them");
  }
  Dims shape = call.dims(2);
  expectWindows(call, image, gradient, shape);
  shape.insert(shape.begin(), {gradient[1], floorDiv(image[1], groups)});
  return shape;
}

Dims poolGradientShape(ShapeCall& call, const Dims& image, const Dims& gradient) {
  call.expectEqual(image[1], gradient[1], "the numbers of channels");
  expectWindows(call, image, gradient, toDims(call.attributes.ints("kernel_shape")));
  return image;
}

void addGradientOps(OpRegistry& registry) {
  registry.add({.name = "heddle.StopGradient",
                .signature = "input:any -> output:any",
                .traits = kMovesData | kAnyRank,
                .expand = [](Expansion& call) -> Values { return {emit("Identity", {call[0]})}; }});
  // The gradient of the weights of a Conv of X, from that of its result.
  registry.add({.name = "heddle.ConvWeightGradient",
                .signature = "X:F, dY:F, kernel_shape:int64 -> dW:F",
                .attributes = "dilations?:ints, group:int=1, pads?:ints, strides?:ints",
                .shape = imageGradientShape<convWeightGradientShape>,
                .expand = expandConvWeightGradient});
  // The gradient of X from that of the maxima or the sums of its windows. The first maximum wins.
  registry.add({.name = "heddle.PoolGradient",
                .signature = "X:F, dY:F -> dX:F",
                .attributes = HEDDLE_POOL_ATTRIBUTES ", reduction:max|sum",
                .traits = kUnboundedWork,
                .shape = imageGradientShape<poolGradientShape>,
                .expand = expandPoolGradient});
}

}  // namespace heddle::ops
