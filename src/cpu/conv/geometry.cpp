#include "cpu/conv/geometry.h"

#include <algorithm>
#include <numeric>

namespace heddle::cpu {
namespace {

std::span<const int64_t> kernelOf(const Shape& weights) { return std::span(weights).subspan(2); }

/// The taps of a transposed convolution that lie this far apart meet the same outputs.
int64_t tapPeriod(const ops::WindowAxis& axis) {
  return axis.stride / std::gcd(axis.stride, axis.dilation);
}

}  // namespace

ConvGeometry::ConvGeometry(const Attributes& attributes, bool transposed, const Shape& input,
                           const Shape& weights)
    : batch_(static_cast<size_t>(input.front())), channels_(static_cast<size_t>(input.back())) {
  const auto sizes = std::span(input).subspan(1, input.size() - 2);
  const auto axesOf = transposed ? ops::transposedWindowAxes : ops::windowAxes;
  for (const ops::WindowAxis& axis : axesOf(attributes, sizes, kernelOf(weights))) {
    // Axes of one pixel, with which some exporters make a 1-D convolution 2-D, would shorten lines.
    const bool trivial =
        axis.input == 1 && axis.output == 1 && axis.kernel == 1 && axis.padBefore == 0;
    if (trivial && !axes_.empty()) continue;
    axes_.push_back(transposed ? transposedAxis(axis)
                               : Axis{.phases = {{axis}},
                                      .kernel = static_cast<size_t>(axis.kernel),
                                      .output = static_cast<size_t>(axis.output)});
  }
}

ConvGeometry::Axis ConvGeometry::transposedAxis(const ops::WindowAxis& forward) {
  const int64_t stride = forward.stride;
  const int64_t period = tapPeriod(forward);
  Axis axis{.kernel = static_cast<size_t>(forward.kernel),
            .output = static_cast<size_t>(forward.input),
            .outputStep = static_cast<size_t>(std::min(stride, forward.input))};
  // A phase that no tap reaches keeps its empty window.
  for (size_t first = 0; first < axis.outputStep; ++first) {
    const int64_t outputs = ceilDiv(forward.input - static_cast<int64_t>(first), stride);
    axis.phases.push_back({{.input = forward.output, .output = outputs, .kernel = 0}, first});
  }

  size_t earlierTaps = 0;
  for (int64_t tap = 0; tap < std::min(period, forward.kernel); ++tap) {
    const int64_t taps = ceilDiv(forward.kernel - tap, period);
    // The last of them reaches furthest, and so reads the earliest input.
    const int64_t reach = (tap + (taps - 1) * period) * forward.dilation - forward.padBefore;
    const int64_t padBefore = floorDiv(reach, stride);
    const auto first = static_cast<size_t>(reach - padBefore * stride);
    if (first < axis.phases.size()) {
      AxisPhase& phase = axis.phases[first];
      phase.window.kernel = taps;
      phase.window.dilation = period * forward.dilation / stride;
      phase.window.padBefore = padBefore;
      phase.earlierTaps = earlierTaps;
    }
    earlierTaps += static_cast<size_t>(taps);
  }
  return axis;
}

std::vector<size_t> ConvGeometry::tapOrder(const Attributes& attributes, bool transposed,
                                           const Shape& weights) {
  const std::span<const int64_t> kernel = kernelOf(weights);
  std::vector<size_t> order(elementCount(kernel));
  std::iota(order.begin(), order.end(), 0);
  if (!transposed) return order;

  const auto axes = ops::transposedWindowAxes(attributes, Ints(kernel.size(), 1), kernel);
  const Ints strides = contiguousStrides(kernel);
  // A phase is known by the first of its taps. Its window runs through them backwards.
  const int64_t count = std::ssize(order);
  Ints keys;
  for (const size_t number : order) {
    const auto tap = static_cast<int64_t>(number);
    int64_t first = 0;
    for (size_t i = 0; i < axes.size(); ++i) {
      first += tap / strides[i] % kernel[i] % tapPeriod(axes[i]) * strides[i];
    }
    keys.push_back(first * count + count - 1 - tap);
  }
  std::ranges::sort(keys);
  for (size_t i = 0; i < keys.size(); ++i)
    order[i] = static_cast<size_t>(count - 1 - keys[i] % count);
  return order;
}

size_t ConvGeometry::phases() const {
  size_t count = 1;
  for (const Axis& axis : axes_) count *= axis.phases.size();
  return count;
}

ConvGeometry::Phase ConvGeometry::phase(size_t index) const {
  Phase phase;
  phase.geometry_ = this;
  phase.rank_ = axes_.size();
  phase.lines_ = batch_;
  size_t innerTaps = 1;
  for (size_t i = axes_.size(); i-- > 0;) {
    const AxisPhase& part = axes_[i].phases[index % axes_[i].phases.size()];
    index /= axes_[i].phases.size();
    const auto taps = static_cast<size_t>(part.window.kernel);
    phase.axes_[i] = &part;
    phase.firstTap_ = part.earlierTaps * innerTaps + taps * phase.firstTap_;
    innerTaps *= axes_[i].kernel;
    if (i + 1 == axes_.size()) continue;
    phase.lines_ *= static_cast<size_t>(part.window.output);
    phase.windowRows_ *= taps;
  }
  return phase;
}

std::optional<size_t> ConvGeometry::Phase::inputLineNumber(size_t line, size_t windowRow) const {
  size_t offset = 0;
  size_t stride = 1;
  for (size_t i = rank_ - 1; i-- > 0;) {
    const ops::WindowAxis& window = axis(i);
    const auto outputs = static_cast<size_t>(window.output);
    const auto taps = static_cast<size_t>(window.kernel);
    const int64_t at = window.start(static_cast<int64_t>(line % outputs)) +
                       static_cast<int64_t>(windowRow % taps) * window.dilation;
    if (at < 0 || at >= window.input) return std::nullopt;
    offset += static_cast<size_t>(at) * stride;
    stride *= static_cast<size_t>(window.input);
    line /= outputs;
    windowRow /= taps;
  }
  return offset + line * stride;
}

const float* ConvGeometry::Phase::inputLine(const float* input, size_t line,
                                            size_t windowRow) const {
  const std::optional<size_t> number = inputLineNumber(line, windowRow);
  if (!number) return nullptr;
  return input + *number * static_cast<size_t>(lastAxis().input) * geometry_->channels_;
}

size_t ConvGeometry::Phase::outputPixel(size_t line) const {
  size_t pixel = axes_[rank_ - 1]->firstOutput;
  size_t stride = geometry_->axes_.back().output;
  for (size_t i = rank_ - 1; i-- > 0;) {
    const Axis& whole = geometry_->axes_[i];
    const auto outputs = static_cast<size_t>(axes_[i]->window.output);
    pixel += (axes_[i]->firstOutput + line % outputs * whole.outputStep) * stride;
    stride *= whole.output;
    line /= outputs;
  }
  return pixel + line * stride;
}

void ConvGeometry::Phase::pointTo(const float* line, int64_t x, int64_t step, size_t count,
                                  const float* zeros, const float** table) const {
  const auto width = static_cast<uint64_t>(line == nullptr ? 0 : lastAxis().input);
  const size_t channels = geometry_->channels_;
  for (size_t i = 0; i < count; ++i, x += step) {
    table[i] = static_cast<uint64_t>(x) < width ? line + static_cast<size_t>(x) * channels : zeros;
  }
}

}  // namespace heddle::cpu
