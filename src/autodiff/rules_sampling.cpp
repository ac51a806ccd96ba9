// Gradients of operators that resample an image or a signal.
#include <algorithm>

#include "autodiff/rules.h"
#include "autodiff/shapes.h"
#include "ops/nn/resize.h"

namespace heddle::autodiff {
namespace {

/// Resizing is a matrix product along each axis, whose matrix is the identity, resized.
Values resize(Backward& c) {
  if (ops::keepsAspectRatio(c.attributes)) {
    fail(ErrorCode::Unsupported, "it has a gradient only if keep_aspect_ratio_policy is stretch");
  }
  if (c.wants(ops::kResizeRoi) || c.wants(ops::kResizeScales)) {
    fail(ErrorCode::Unsupported, "it has no gradient for roi and scales");
  }
  const Ints axes = ops::resizeAxes(c.attributes, c.y.rank());
  const bool crops = c.attributes.string("coordinate_transformation_mode") == "tf_crop_and_resize";
  Value g = c.g;
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const auto part = [&](size_t input, const Ints& entries) {
      const bool given = c.has(input) && product(c.shape(input)) != 0;
      return given ? gather(c[input], c.builder.ints(entries), 0) : Value();
    };
    const int64_t axis = axes[static_cast<size_t>(i)];
    const Value scale = part(ops::kResizeScales, {i});
    const Tensor& scales = scale ? c.info(ops::kResizeScales).constant : Tensor();
    const bool unscaled = !scale || (scales && scales.doubleAt(static_cast<size_t>(i)) == 1);
    if (unscaled && !crops && c.x.dim(axis) == c.y.dim(axis)) continue;

    const Value indices = iota(c.builder, dimOf(c.x, axis));
    const Value identity = cast(equal(unsqueeze(indices, {1}), indices), c.dtype());
    const Value roi = crops ? part(ops::kResizeRoi, {i, i + std::ssize(axes)}) : Value();
    const Value weights =
        emit("Resize", {identity, roi, scale, part(ops::kResizeSizes, {i})},
             Attributes(c.attributes).set("axes", Ints{0}).set("extrapolation_value", 0.0));
    const auto from = static_cast<size_t>(axis);
    g = moveAxes(matmul(moveAxes(g, from, c.rank() - 1), weights), c.rank() - 1, from);
  }
  return {g};
}

/// The taps of GridSample along one axis: [batch, points, taps] each.
struct Taps {
  Value indices;
  Value weights;
};

/// The cubic whose slope at 1 is -0.75.
Value cubicWeight(Value distance) {
  const Value near = (distance * 1.25 - 2.25) * distance * distance + 1;
  return where(less(distance, 1), near, (distance - 1) * (distance - 2) * (distance - 2) * -0.75);
}

/// `coordinate` is [batch, points, 1], and `length` a vector of one element.
Taps tapsOf(const Attributes& attributes, Value coordinate, Value length) {
  const DType dtype = coordinate.dtype();
  const int64_t gap = attributes.flag("align_corners") ? 0 : 1;
  const Value last = length - 1;
  const Value place = (coordinate * cast(last + gap, dtype) + cast(last, dtype)) * 0.5;

  const std::string& mode = attributes.string("mode");
  const Value steps = place.builder().ints(mode == "cubic" ? Ints{-1, 0, 1, 2} : Ints{0, 1});
  const Value at = mode == "nearest" ? emit("Round", {place}) : floor(place) + cast(steps, dtype);
  const Value distance = where(greater(at, place), at - place, place - at);
  Value weights = mode == "nearest" ? filledLike(at, 1)
                  : mode == "cubic" ? cubicWeight(distance)
                                    : 1 - distance;
  Value indices = cast(at, DType::Int64);
  const std::string& padding = attributes.string("padding_mode");
  if (padding == "reflection") {
    const Value period = maximum((last + gap) * 2, 1);
    const Value phase = emit("Mod", {indices, period});
    indices = where(less(phase, length), phase, period - gap - phase);
  }
  const Value inside = minimum(maximum(indices, 0), last);
  if (padding == "zeros") weights = where(equal(inside, indices), weights, 0);
  return {inside, weights};
}

/// Spelled as a gather of every combination of taps, and their weighted sum.
Values gridSample(Backward& c) {
  c.expectRank(0, 3, kMaxRank);
  const auto rank = static_cast<int64_t>(c.rank()) - 2;
  const Value batch = dimOf(c.x, 0);
  const Value channels = dimOf(c.x, 1);
  const auto sizeOfImage = [&](Value x) {
    return reduce("ReduceProd", shapeOf(x, 2, rank + 2), {0}, true);
  };
  const Value points = sizeOfImage(c.y);
  const Value grid = reshape(cast(c[1], c.dtype()), {batch, points, rank});
  Taps all;
  int64_t count = 1;
  for (int64_t axis = 0; axis < rank; ++axis) {
    // A point's coordinates start with the innermost axis.
    const Value length = dimOf(c.x, axis + 2);
    const Taps taps = tapsOf(c.attributes, slice(grid, 2, rank - 1 - axis, rank - axis), length);
    count *= OpCall::fixed(taps.indices.dim(2));
    const auto pair = [&](const char* op, Value outer, Value inner) {
      return reshape(binary(op, unsqueeze(outer, {3}), unsqueeze(inner, {2})),
                     {batch, points, count});
    };
    all = axis == 0 ? taps
                    : Taps{pair("Add", all.indices * length, taps.indices),
                           pair("Mul", all.weights, taps.weights)};
  }
  const Value indices =
      expand(reshape(all.indices, {batch, 1, points * count}), {batch, channels, points * count});
  const Value samples =
      emit("GatherElements", {reshape(c.x, {batch, channels, sizeOfImage(c.x)}), indices},
           {{"axis", 2}});
  const Value terms =
      reshape(samples, {batch, channels, points, count}) * unsqueeze(all.weights, {1});
  return c.through({reduce("ReduceSum", terms, {3}, false)});
}

/// RoiAlign's weights along axis 2 or 3 of the image, as [regions, bins, pixels].
Value binWeights(const Backward& c, int64_t axis) {
  const Attributes& attributes = c.attributes;
  const auto real = [&](Value x) { return cast(x, c.dtype()); };
  const auto count = [&](Extent size) { return real(iota(c.builder, size)); };
  // A row of rois is left, top, right and bottom. These are [regions, bins, samples, pixels].
  const auto edge = [&](int64_t column) {
    return unsqueeze(slice(c[1], 1, column, column + 1), {2, 3}) * attributes.real("spatial_scale");
  };
  const bool halfPixel = attributes.string("coordinate_transformation_mode") == "half_pixel";
  const Value start = edge(3 - axis);
  const Value extent = edge(5 - axis) - start;
  const Value size = (halfPixel ? extent : maximum(extent, 1)) / real(dimOf(c.y, axis));
  const int64_t ratio = attributes.integer("sampling_ratio");
  const Value samples = ratio > 0 ? c.builder.scalar(c.dtype(), static_cast<double>(ratio))
                                  : real(emit("Ceil", {cast(size, DType::Float32)}));
  const Value most = maximum(reduce("ReduceMax", samples, allAxes(samples.rank()), false), 0);

  const Value sample = unsqueeze(count(most), {1});
  const Value bin = unsqueeze(count(dimOf(c.y, axis)), {1, 2});
  const Value place = start - (halfPixel ? 0.5 : 0) + (bin + (sample + 0.5) / samples) * size;
  const Value length = real(dimOf(c.x, axis));
  const Value distance = abs(minimum(maximum(place, 0), length - 1) - count(dimOf(c.x, axis)));
  const Value isOutside = emit("Or", {less(place, -1), greater(place, length)});
  const Value weights = where(isOutside, 0, maximum(1 - distance, 0) / samples);
  return reduce("ReduceSum", where(less(sample, samples), weights, 0), {2}, false);
}

/// A bin's average weighs rows and columns independently, so this is two matrix products.
Values roiAlign(Backward& c) {
  if (c.attributes.string("mode") != "avg" || c.wants(1)) {
    fail(ErrorCode::Unsupported, "it has a gradient only for X, and only in the mode avg");
  }
  const Value images = unsqueeze(iota(c.builder, dimOf(c.x, 0)), {1});
  const Value rows = where(unsqueeze(equal(images, c[2]), {2, 3}), binWeights(c, 2), 0);
  const Value lines = matmul(c.g, unsqueeze(binWeights(c, 3), {1}));
  return {emit("Einsum", {rows, lines}, {{"equation", "nrbh,rcbw->nchw"}})};
}

/// Crops one axis at its end, or fills it up with zeros.
Value resized(Value x, int64_t axis, Value length) {
  Builder& builder = x.builder();
  return emit("Pad",
              {x, shapeFrom(builder, {0, length - dimOf(x, axis)}), {}, builder.ints({axis})});
}

/// The transform's adjoint is its inverse, apart from a factor.
Values fourierTransform(Backward& c) {
  const auto axis = static_cast<int64_t>(normalizeAxis(c.has(2) ? c.integer(2) : -2, c.rank()));
  const bool inverse = c.attributes.flag("inverse");
  const bool toReal = inverse && c.attributes.flag("onesided");
  const Value length = inverse ? dimOf(c.y, axis) : c[1] ? reshape(c[1], {1}) : dimOf(c.x, axis);
  const Value count = cast(length, DType::Int64);
  Value g = emit("DFT", {resized(c.g, axis, count), {}, c.builder.integer(axis)},
                 {{"inverse", !inverse}, {"onesided", toReal}});
  g = binary(inverse ? "Div" : "Mul", g, cast(count, c.dtype()));
  if (toReal) {
    // Each bin but the first and the middle one also stands for its mirror image.
    const Value bins = unsqueeze(iota(c.builder, dimOf(g, axis)),
                                 sequence(1, static_cast<int64_t>(c.rank()) - axis));
    g = where(equal(emit("Mod", {bins * 2, count}), 0), g, g * 2);
  }
  return {resized(resized(g, axis, dimOf(c.x, axis)), -1, dimOf(c.x, -1))};
}

constexpr NamedRule kSamplingRules[] = {
    {"Resize", resize},
    {"GridSample", gridSample},
    {"RoiAlign", roiAlign},
    {"DFT", fourierTransform},
};

}  // namespace

Rules samplingRules() { return kSamplingRules; }

}  // namespace heddle::autodiff
