// Normalisations. Statistics are computed in float32, or in float64 for float64 operands, whatever
// `stash_type` asks for; that attribute gives only the dtype of the statistics that are results.

#include <algorithm>

#include "graph/expressions.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {

constexpr std::string_view kLayerAttributes = "axis:int=-1, epsilon:float=1e-5, stash_type:int=1";

struct Moments {
  Value mean;
  Value centered;
  Value variance;
};

/// The variance is that of the centred values: the difference of two means would cancel.
Moments momentsOf(Value x, const Ints& axes) {
  const Value mean = reduce("ReduceMean", x, axes, true);
  const Value centered = x - mean;
  return {mean, centered, reduce("ReduceMean", centered * centered, axes, true)};
}

Value deviation(const OpCall& call, Value variance) {
  return sqrt(variance + call.attributes.real("epsilon"));
}

/// The axes from `axis` on.
Ints layerAxes(const OpCall& call) {
  return sequence(static_cast<int64_t>(call.axis()), static_cast<int64_t>(call.rank()));
}

void layerShape(ShapeCall& call) {
  if (!isFloat(call.attributes.dtype("stash_type"))) {
    fail(ErrorCode::InvalidArgument, "stash_type is ", call.attributes.dtype("stash_type"),
         ", not a float type");
  }
  for (const size_t parameter : {1, 2}) {
    if (call.has(parameter)) call.expectBroadcastsTo(call.shape(parameter), call.shape());
  }
  Dims statistics = call.shape();
  std::fill(statistics.begin() + static_cast<ptrdiff_t>(call.axis()), statistics.end(), 1);
  call.setShape(call.shape());
  call.setShape(statistics, 1);
  call.setShape(statistics, 2);
}

/// Applies the scale and any bias. The reshape refuses those that would stretch the operand.
Value affine(const Expansion& call, Value standardized) {
  const Value scaled = cast(standardized, call.dtype(1)) * call[1];
  return reshape(call[2] ? scaled + call[2] : scaled, {shapeOf(call[0])});
}

Values layerNormalization(Expansion& call) {
  const Moments moments = momentsOf(call[0], layerAxes(call));
  const Value inverse = 1 / deviation(call, moments.variance);
  const DType stash = call.attributes.dtype("stash_type");
  return {affine(call, moments.centered * inverse), cast(moments.mean, stash),
          cast(inverse, stash)};
}

Values rmsNormalization(Expansion& call) {
  const Value x = call[0];
  const Value meanSquare = reduce("ReduceMean", x * x, layerAxes(call), true);
  return {affine(call, x / deviation(call, meanSquare))};
}

/// An operand with one element for each channel of the first, in that one's dtype, reshaped to
/// `channels` and then as many ones as make it broadcast over the spatial axes.
Value perChannel(Expansion& call, size_t input, Extents channels) {
  call.expectRank(input, 1);
  call.expectEqual(call.dim(input, 0), call.rank() > 1 ? call.dim(0, 1) : 1,
                   "the numbers of channels");
  for (size_t axis = 2; axis < call.rank(); ++axis) channels.emplace_back(1);
  return reshape(cast(call[input], call.dtype()), channels);
}

Value perChannel(Expansion& call, size_t input) {
  return perChannel(call, input, {call.rank() > 1 ? Extent(dimOf(call[0], 1)) : Extent(1)});
}

Values trainBatchNormalization(Expansion& call) {
  Ints axes = allAxes(call.rank());
  std::erase(axes, 1);
  const Moments moments = momentsOf(call[0], axes);
  const double momentum = call.attributes.real("momentum");
  const auto running = [&](size_t input, Value current) {
    const Value updated = perChannel(call, input) * momentum + current * (1 - momentum);
    return cast(reshape(updated, {shapeOf(call[input])}), call.dtype(input));
  };
  const Value scale = perChannel(call, 1) / deviation(call, moments.variance);
  return {moments.centered * scale + perChannel(call, 2), running(3, moments.mean),
          running(4, moments.variance)};
}

Values batchNormalization(Expansion& call) {
  call.expectRank(0, 1, kMaxRank);
  if (call.attributes.flag("training_mode")) return trainBatchNormalization(call);
  if (call.outputCount() > 1) {
    fail(ErrorCode::InvalidArgument, "running statistics are results only in training_mode");
  }
  // The arithmetic on channels stands apart, so that it folds to two constants.
  const Value scale = perChannel(call, 1) / deviation(call, perChannel(call, 4));
  const Value shift = perChannel(call, 2) - perChannel(call, 3) * scale;
  return {call[0] * scale + shift};
}

/// Normalises `x` over the axes after its second.
Value normalizeGroups(const Expansion& call, Value x, Value scale, Value bias) {
  return emit("LayerNormalization", {x, scale, bias},
              call.attributes.select({"epsilon", "stash_type"}).set("axis", 2));
}

Values instanceNormalization(Expansion& call) {
  call.expectRank(0, 3, kMaxRank);
  return {normalizeGroups(call, call[0], perChannel(call, 1), perChannel(call, 2))};
}

Values groupNormalization(Expansion& call) {
  call.expectRank(0, 2, kMaxRank - 1);
  const Value x = call[0];
  const int64_t groups = call.count("num_groups");
  call.expectEqual(floorDiv(x.dim(1), groups) * groups, x.dim(1),
                   "the channels in whole groups and all channels");
  const Value members = dimOf(x, 1) / groups;
  const Value spatial = shapeOf(x, 2, static_cast<int64_t>(x.rank()));
  const Value y = normalizeGroups(call, reshape(x, {dimOf(x, 0), groups, members, spatial}),
                                  perChannel(call, 1, {groups, members}),
                                  perChannel(call, 2, {groups, members}));
  return {reshape(y, {shapeOf(x)})};
}

Values lpNormalization(Expansion& call) {
  const int64_t p = call.attributes.integer("p");
  if (p != 1 && p != 2) fail(ErrorCode::InvalidArgument, "p is ", p, ", not 1 or 2");
  const Value norm =
      reduce(p == 1 ? "ReduceL1" : "ReduceL2", call[0], {call.attributes.integer("axis")}, true);
  // A vector of zeros stays as it is.
  return {call[0] / where(equal(norm, 0), 1, norm)};
}

Values meanVarianceNormalization(Expansion& call) {
  const Ints& axes = call.attributes.ints("axes");
  const Moments moments = momentsOf(call[0], axes.empty() ? allAxes(call.rank()) : axes);
  return {moments.centered / (sqrt(moments.variance) + 1e-9)};
}

}  // namespace

void addNormalizationOps(OpRegistry& registry) {
  registry.add({.name = "LayerNormalization",
                .signature = "X:F, Scale:F, B?:F -> Y:F, Mean?:@stash_type, InvStdDev?:@stash_type",
                .attributes = kLayerAttributes,
                .shape = layerShape,
                .expand = layerNormalization});
  registry.add({.name = "RMSNormalization",
                .since = 23,
                .signature = "X:F, scale:F2 -> Y:F2",
                .attributes = kLayerAttributes,
                .shape = layerShape,
                .expand = rmsNormalization});
  registry.add({.name = "BatchNormalization",
                .signature = "X:F, scale:F2, B:F2, input_mean:F3, input_var:F3 -> "
                             "Y:F, running_mean?:F3, running_var?:F3",
                .attributes = "epsilon:float=1e-5, momentum:float=0.9, training_mode:int=0",
                .expand = batchNormalization});
  registry.add({.name = "InstanceNormalization",
                .signature = "input:F, scale:F, B:F -> output:F",
                .attributes = "epsilon:float=1e-5",
                .expand = instanceNormalization});
  registry.add({.name = "GroupNormalization",
                .signature = "X:F, scale:F, bias:F -> Y:F",
                .attributes = "epsilon:float=1e-5, num_groups:int, stash_type:int=1",
                .expand = groupNormalization});
  registry.add({.name = "LpNormalization",
                .signature = "input:F -> output:F",
                .attributes = "axis:int=-1, p:int=2",
                .expand = lpNormalization});
  registry.add({.name = "MeanVarianceNormalization",
                .signature = "X:F -> Y:F",
                .attributes = "axes:ints=0 2 3",
                .expand = meanVarianceNormalization});
}

}  // namespace heddle::ops
