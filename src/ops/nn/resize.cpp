// Resize.
#include "ops/nn/resize.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "graph/op_call.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {

int64_t lengthOf(const ShapeCall& call, size_t input) {
  return call.has(input) ? OpCall::fixed(product(call.shape(input))) : 0;
}

void expectLength(const ShapeCall& call, size_t input, const char* name, size_t length) {
  if (lengthOf(call, input) != static_cast<int64_t>(length)) {
    fail(ErrorCode::ShapeMismatch, name, " must have ", length, " elements, not ",
         lengthOf(call, input));
  }
}

int64_t wholePartOf(double length) {
  if (length >= 0x1p53) fail(ErrorCode::LimitExceeded, "a length of ", length, " is too large");
  return static_cast<int64_t>(length);
}

Dim scaledLength(ShapeCall& call, const Dim& length, double scale) {
  if (!(scale > 0) || std::isinf(scale)) {
    fail(ErrorCode::InvalidArgument, "a scale must be positive and finite, not ", scale);
  }
  // Whole numbers, halves, quarters and so on keep a symbolic length symbolic.
  for (int denominator = 1; denominator <= 64; denominator *= 2) {
    const double numerator = scale * denominator;
    if (numerator == std::floor(numerator)) {
      return floorDiv(length * wholePartOf(numerator), Dim(denominator));
    }
  }
  if (!length.isConstant()) return call.unknown();
  // Rounded to float32 like the scale itself, so that 0.7 of 10 is 7.
  return wholePartOf(static_cast<float>(length.value()) * static_cast<float>(scale));
}

Dims lengthsFromScales(ShapeCall& call, Dims lengths) {
  expectLength(call, kResizeScales, "scales", lengths.size());
  const Tensor* scales = call.values(kResizeScales);
  for (size_t i = 0; i < lengths.size(); ++i) {
    lengths[i] = scales ? scaledLength(call, lengths[i], scales->doubleAt(i)) : call.unknown();
  }
  return lengths;
}

Dims lengthsFromSizes(ShapeCall& call, const Dims& lengths) {
  expectLength(call, kResizeSizes, "sizes", lengths.size());
  Dims sizes = call.dims(kResizeSizes);
  for (const Dim& size : sizes) call.expectAtLeast(size, 0, "each of sizes");
  if (!keepsAspectRatio(call.attributes)) {
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (sizes[i] == lengths[i]) continue;
      call.expectAtLeast(lengths[i], minimum(sizes[i], 1), "the length of an axis that grows");
    }
    return sizes;
  }
  const std::optional<Ints> from = toInts(lengths);
  const std::optional<Ints> bounds = toInts(sizes);
  if (!from || !bounds) {
    for (Dim& size : sizes) size = call.unknown();
    return sizes;
  }
  const double scale = commonScale(call.attributes, *from, *bounds);
  for (size_t i = 0; i < sizes.size(); ++i) {
    sizes[i] = wholePartOf(std::round(scale * static_cast<double>((*from)[i])));
  }
  return sizes;
}

void resizeShape(ShapeCall& call) {
  const std::string& mode = call.attributes.string("mode");
  if (mode != "nearest" && !isFloat(call.dtype()) && !isInteger(call.dtype())) {
    fail(ErrorCode::InvalidArgument, mode.c_str(), " interpolation needs numbers, not ",
         call.dtype());
  }
  Dims shape = call.shape();
  const Ints axes = resizeAxes(call.attributes, shape.size());
  if (call.attributes.string("coordinate_transformation_mode") == "tf_crop_and_resize" &&
      lengthOf(call, kResizeRoi) > 0) {
    expectLength(call, kResizeRoi, "roi", 2 * axes.size());
    call.values(kResizeRoi);  // Kernels plan their taps from it.
  }
  const bool scaled = lengthOf(call, kResizeScales) > 0;
  if (scaled == (lengthOf(call, kResizeSizes) > 0)) {
    fail(ErrorCode::InvalidArgument, "exactly one of scales and sizes must be given");
  }
  Dims lengths;
  for (const int64_t axis : axes) lengths.push_back(shape[axis]);
  lengths = scaled ? lengthsFromScales(call, lengths) : lengthsFromSizes(call, lengths);
  for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = lengths[i];
  call.setShape(shape);
}

}  // namespace

Ints resizeAxes(const Attributes& attributes, size_t rank) {
  return normalizeAxes(attributes.intsOr("axes", allAxes(rank)), rank);
}

bool keepsAspectRatio(const Attributes& attributes) {
  return attributes.string("keep_aspect_ratio_policy") != "stretch";
}

double commonScale(const Attributes& attributes, const Ints& lengths, const Ints& sizes) {
  const bool fits = attributes.string("keep_aspect_ratio_policy") == "not_larger";
  std::optional<double> common;
  for (size_t i = 0; i < lengths.size(); ++i) {
    if (lengths[i] == 0) continue;
    const double scale = static_cast<double>(sizes[i]) / static_cast<double>(lengths[i]);
    if (!common || (fits ? scale < *common : scale > *common)) common = scale;
  }
  return common.value_or(1);
}

void addResizeOps(OpRegistry& registry) {
  registry.add(
      {.name = "Resize",
       .signature = "X:T, roi?:F, scales?:float32, sizes?:int64 -> Y:T",
       .attributes =
           "mode:nearest|linear|cubic=nearest, axes?:ints, antialias:int=0, "
           "coordinate_transformation_mode:half_pixel|half_pixel_symmetric|pytorch_half_pixel|"
           "align_corners|asymmetric|tf_crop_and_resize|tf_half_pixel_for_nn=half_pixel, "
           "nearest_mode:round_prefer_floor|round_prefer_ceil|floor|ceil=round_prefer_floor, "
           "keep_aspect_ratio_policy:stretch|not_larger|not_smaller=stretch, "
           "cubic_coeff_a:float=-0.75, exclude_outside:int=0, extrapolation_value:float=0",
       .shape = resizeShape});
}

}  // namespace heddle::ops
