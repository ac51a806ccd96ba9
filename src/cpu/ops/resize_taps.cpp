#include "cpu/ops/resize_taps.h"

#include <algorithm>
#include <cmath>

#include "ops/nn/resize.h"

namespace heddle::cpu {
namespace {

struct AxisScaling {
  double inputLength;
  double outputLength;
  /// The input's length times the scale, before that is made a whole number.
  double exactLength;
  /// The part of the input that tf_crop_and_resize samples.
  double start = 0;
  double end = 1;
};

/// Position `x` of the result lies at `(x * step + offset) / divisor` in the input. Dividing last
/// keeps whole and half positions exact, which decides the nearest neighbour.
struct Coordinates {
  double step;
  double offset;
  double divisor = 1;
};

Coordinates coordinatesOf(const std::string& mode, const AxisScaling& axis) {
  const auto [input, output, exact, start, end] = axis;
  if (mode == "asymmetric") return {input, 0, exact};
  if (mode == "tf_half_pixel_for_nn") return {2 * input, input, 2 * exact};
  // In these two modes the last sample lies on the last element, whatever the scale was. ONNX's
  // reference divides by the exact length instead, which PyTorch and ONNX Runtime do not.
  if (mode == "align_corners")
    return output > 1 ? Coordinates{input - 1, 0, output - 1} : Coordinates{};
  if (mode == "tf_crop_and_resize") {
    if (output == 1) return {0, (start + end) * (input - 1), 2};
    return {(end - start) * (input - 1), start * (input - 1) * (output - 1), output - 1};
  }
  if (mode == "pytorch_half_pixel" && output == 1) return {};
  const double centering = mode == "half_pixel_symmetric" ? input * (exact - output) : 0;
  return {2 * input, input - exact + centering, 2 * exact};
}

double nearestTo(double source, const std::string& rounding) {
  if (rounding == "floor") return std::floor(source);
  if (rounding == "ceil") return std::ceil(source);
  return rounding == "round_prefer_ceil" ? std::floor(source + 0.5) : std::ceil(source - 0.5);
}

TapTable tapsOf(const Attributes& attributes, const AxisScaling& axis) {
  const std::string& transformation = attributes.string("coordinate_transformation_mode");
  const Coordinates coordinates = coordinatesOf(transformation, axis);
  const bool crops = transformation == "tf_crop_and_resize";
  const bool nearest = attributes.string("mode") == "nearest";
  const bool cubic = attributes.string("mode") == "cubic";
  const bool excludesOutside = attributes.flag("exclude_outside");
  const std::string& rounding = attributes.string("nearest_mode");
  const double slope = attributes.real("cubic_coeff_a");
  const double stretch =
      attributes.flag("antialias") ? std::max(1.0, axis.inputLength / axis.exactLength) : 1;
  const double reach = (cubic ? 2 : 1) * stretch;
  const double last = axis.inputLength - 1;
  const auto clamped = [&](double at) { return static_cast<size_t>(std::clamp(at, 0.0, last)); };

  TapTable table;
  std::vector<Tap> taps;
  for (double x = 0; x < axis.outputLength; ++x, table.endSample()) {
    double source = (x * coordinates.step + coordinates.offset) / coordinates.divisor;
    // A scale or a crop such as 0.6 is not exact in float32. Rounding as much again puts the
    // positions that were meant to be whole back on their element.
    if (crops || (nearest && axis.exactLength != axis.outputLength)) {
      source = static_cast<float>(source);
    }
    if (crops && !(source >= 0 && source <= last)) continue;
    if (nearest) {
      table.add(clamped(nearestTo(source, rounding)), 1);
      continue;
    }
    taps.clear();
    double total = 0;
    for (double at = std::ceil(source - reach); at < source + reach; ++at) {
      if (excludesOutside && (at < 0 || at > last)) continue;
      const double distance = (at - source) / stretch;
      taps.push_back({clamped(at), cubic ? cubicWeight(distance, slope) : linearWeight(distance)});
      total += taps.back().weight;
    }
    for (const Tap& tap : taps) table.add(tap.position, total == 0 ? 0 : tap.weight / total);
  }
  return table;
}

}  // namespace

std::vector<ResizedAxis> resizedAxes(const Operands& operands, const Attributes& attributes) {
  const auto given = [&](size_t input) {
    return operands.has(input) && operands.in(input).size() > 0;
  };
  const Ints axes = ops::resizeAxes(attributes, operands.in().rank());
  Ints lengths;
  for (const int64_t axis : axes) lengths.push_back(operands.in().dim(axis));

  std::vector<double> scales;
  if (given(ops::kResizeScales)) {
    scales = operands.in(ops::kResizeScales).toDoubles();
  } else if (ops::keepsAspectRatio(attributes)) {
    const Ints sizes = operands.in(ops::kResizeSizes).toInts();
    scales.assign(axes.size(), ops::commonScale(attributes, lengths, sizes));
  }
  const bool crops = given(ops::kResizeRoi) &&
                     attributes.string("coordinate_transformation_mode") == "tf_crop_and_resize";

  std::vector<ResizedAxis> resized;
  for (size_t axis = 0; axis < operands.in().rank(); ++axis) {
    const auto i = static_cast<size_t>(std::ranges::find(axes, axis) - axes.begin());
    if (i == axes.size()) continue;
    const auto input = static_cast<double>(lengths[i]);
    const auto output = static_cast<double>(operands.out().shape()[axis]);
    AxisScaling scaling{input, output, scales.empty() ? output : scales[i] * input};
    if (crops) {
      scaling.start = operands.in(ops::kResizeRoi).doubleAt(i);
      scaling.end = operands.in(ops::kResizeRoi).doubleAt(axes.size() + i);
    }
    if (scaling.exactLength == input && scaling.start == 0 && scaling.end == 1) continue;
    resized.push_back({axis, tapsOf(attributes, scaling)});
  }
  return resized;
}

}  // namespace heddle::cpu
