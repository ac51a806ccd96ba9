#include "quantize/encode.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "cpu/common/convert.h"

namespace heddle::quantizing {
namespace {

/// Above this, float16 no longer holds every whole number. Weights stay far below it, so a larger
/// constant is more likely a table of positions or a mask, which rounding would break.
constexpr float kLargestRoundedToFloat16 = 2048;
/// Twice the most that rounding costs numbers in float16's normal range.
constexpr double kMostFloat16Error = 0x1p-10;

/// For each activation, the inverse of the square root of its usual size. Multiplying by that, and
/// dividing the weights by it, hands half of an outlier to the weights (SmoothQuant, 2022).
Tensor smoothingFor(const Moments& moments, size_t depth) {
  const Tensor smoothing = Tensor::allocate(DType::Float32, {static_cast<int64_t>(depth)});
  float mean = 0;
  for (size_t i = 0; i < depth; ++i)
    mean += std::sqrt(moments.diagonal()[i]) / static_cast<float>(depth);
  // An activation that calibration found to be small may be larger for other feeds.
  for (size_t i = 0; i < depth; ++i)
    smoothing.data<float>()[i] = 1 / std::sqrt(std::sqrt(moments.diagonal()[i]) / mean + 0.25F);
  return smoothing;
}

/// Rounds the weights that a filter has for one input channel, so that their errors sum to a half
/// at most. Neighbouring pixels are alike, so that sum is most of what reaches the result (SQuant,
/// 2022). The weights that lie nearest to halfway are the ones that are rounded the other way.
void roundWindow(std::span<const float> window, float* rounded) {
  float excess = 0;
  for (size_t i = 0; i < window.size(); ++i) {
    rounded[i] = std::nearbyint(window[i]);
    excess += rounded[i] - window[i];
  }
  const float direction = excess > 0 ? 1 : -1;
  for (auto flips = static_cast<size_t>(std::abs(std::nearbyint(excess))); flips > 0; --flips) {
    const auto overshoot = [&](size_t i) { return (rounded[i] - window[i]) * direction; };
    size_t farthest = 0;
    for (size_t i = 1; i < window.size(); ++i) {
      if (overshoot(i) > overshoot(farthest)) farthest = i;
    }
    rounded[farthest] -= direction;
  }
}

}  // namespace

Tensor converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor result = Tensor::allocate(dtype, tensor.shape());
  cpu::convert(tensor.dtype(), tensor.data(), dtype, result.data(), tensor.size());
  return result;
}

void checkValues(Weight& weight) {
  const Tensor floats = converted(weight.values, DType::Float32);
  for (const float value : floats.elements<float>()) {
    if (std::abs(value) < INFINITY) continue;
    if (std::isnan(value))
      fail(ErrorCode::InvalidModel, "the weight \"", weight.name, "\" holds NaN");
    weight.skipped = "it holds an infinity";
  }
}

void encodeFloat16(Weight& weight) {
  const Tensor halves = converted(weight.values, DType::Float16);
  const Tensor rounded = converted(halves, DType::Float32);
  const float* after = rounded.data<float>();
  double lost = 0;
  double whole = 0;
  for (const double value : weight.values.elements<float>()) {
    const double error = value - *after++;
    if (std::abs(value) > kLargestRoundedToFloat16 && error != 0)
      weight.skipped = "its values are too large for float16";
    lost += error * error;
    whole += value * value;
  }
  if (weight.skipped == nullptr && lost > whole * kMostFloat16Error * kMostFloat16Error)
    weight.skipped = "its values are too small for float16";
  if (weight.skipped != nullptr) {
    weight.form = Form::Original;
  } else {
    weight.encoded.elements = halves;
  }
}

void encodeChannels(Weight& weight) {
  const size_t depth = weight.depth();
  const size_t channels = weight.channels();
  const auto count = static_cast<int64_t>(channels);
  const bool isFactor = weight.roles == kFactor;
  auto& [elements, scales, zeroPoints, sums, smoothing] = weight.encoded;
  elements = Tensor::allocate(
      DType::Int8, isFactor ? Shape{static_cast<int64_t>(depth), count} : weight.values.shape());
  scales = Tensor::allocate(DType::Float32, {count});
  sums = Tensor::allocate(DType::Float32, {count});
  zeroPoints = Tensor::zeros(DType::Int8, {count});
  if (weight.moments) smoothing = smoothingFor(*weight.moments, depth);

  const Tensor floats = converted(weight.values, DType::Float32);
  const cpu::MatrixView matrix = weight.matrixIn(floats);
  const float* divisors = smoothing ? smoothing.data<float>() : nullptr;
  // The scale has the weight's dtype, in which it must not round to zero.
  const float leastScale = weight.values.dtype() == DType::Float16 ? 0x1p-24F : 1e-30F;
  const size_t window = weight.values.sizeBetween(2, weight.values.rank());
  std::vector<float> values(depth);
  std::vector<float> rounded(depth);
  for (size_t channel = 0; channel < channels; ++channel) {
    float peak = 0;
    for (size_t i = 0; i < depth; ++i) {
      values[i] = matrix.data[i * matrix.rowStride + channel * matrix.columnStride];
      if (divisors != nullptr) values[i] /= divisors[i];
      peak = std::max(peak, std::abs(values[i]));
    }
    const float scale = std::max(peak / 127, leastScale);
    for (float& value : values) value /= scale;
    for (size_t i = 0; i < depth; i += window) roundWindow({&values[i], window}, &rounded[i]);
    int8_t* integers = elements.data<int8_t>() + (isFactor ? channel : channel * depth);
    int32_t sum = 0;
    for (size_t i = 0; i < depth; ++i) {
      const auto integer = static_cast<int8_t>(std::clamp(rounded[i], -127.0F, 127.0F));
      integers[isFactor ? i * channels : i] = integer;
      sum += isFactor ? integer : 0;
    }
    scales.data<float>()[channel] = scale;
    sums.data<float>()[channel] = scale * static_cast<float>(sum);
  }
  scales = converted(scales, weight.values.dtype());
}

}  // namespace heddle::quantizing
