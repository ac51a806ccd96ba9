#include "ops/nn/window.h"

#include <limits>
#include <optional>
#include <string_view>

namespace heddle::ops {
namespace {

/// Keeps the product of a setting and a size within 64 bits.
constexpr int64_t kLargestSetting = std::numeric_limits<int32_t>::max();

/// A list of `length` numbers, none below `least`, which is also their default.
Ints settingsOf(const Attributes& attributes, const char* name, size_t length, int64_t least) {
  Ints values = attributes.intsOr(name, {});
  if (values.empty()) values.assign(length, least);
  if (values.size() != length) {
    fail(ErrorCode::InvalidArgument, name, " must have ", length, " elements, but is ", values);
  }
  for (const int64_t value : values) {
    if (value < least || value > kLargestSetting) {
      fail(ErrorCode::InvalidArgument, "the elements of ", name, " must be from ", least, " to ",
           kLargestSetting, ", but are ", values);
    }
  }
  return values;
}

/// The sizes along one axis that depend on the operands.
struct AxisSizes {
  /// The result's.
  Dim size;
  Dim padBefore;
  Dim padAfter;
};

class Window {
 public:
  Window(const Attributes& attributes, size_t rank, size_t kernelRank)
      : rank_(rank),
        strides_(settingsOf(attributes, "strides", rank, 1)),
        dilations_(settingsOf(attributes, "dilations", rank, 1)),
        pads_(settingsOf(attributes, "pads", 2 * rank, 0)),
        outputPadding_(settingsOf(attributes, "output_padding", rank, 0)),
        outputShape_(attributes.intsOr("output_shape", {})),
        pools_(attributes.has("ceil_mode")),
        ceilMode_(attributes.integerOr("ceil_mode", 0) != 0) {
    if (kernelRank != rank) {
      fail(ErrorCode::ShapeMismatch, "the kernel has ", kernelRank,
           " spatial dimensions, but the input has ", rank);
    }
    // Some exporters put the batch and the channels in front.
    if (!outputShape_.empty()) {
      const size_t length = outputShape_.size() == rank + 2 ? rank + 2 : rank;
      outputShape_ = settingsOf(attributes, "output_shape", length, 0);
      outputShape_.erase(outputShape_.begin(), outputShape_.end() - static_cast<ptrdiff_t>(rank));
    }
    if (!attributes.has("auto_pad")) return;
    const std::string_view mode = attributes.string("auto_pad");
    if (mode == "NOTSET") return;
    if (pads_ != Ints(2 * rank, 0)) {
      fail(ErrorCode::InvalidArgument, "pads ", pads_, " cannot be combined with auto_pad ", mode);
    }
    same_ = mode != "VALID";
    extraPadAfter_ = mode == "SAME_UPPER";
  }

  AxisSizes forward(size_t axis, const Dim& input, const Dim& kernel) const {
    const int64_t stride = strides_[axis];
    if (same_) {
      const Dim positions = ceilDiv(input, stride);
      return padded(positions, (positions - 1) * stride + span(axis, kernel) - input);
    }
    const int64_t before = pads_[axis];
    const int64_t after = pads_[rank_ + axis];
    const Dim travel = input + before + after - span(axis, kernel);
    if (!ceilMode_) {
      const Dim fitting = floorDiv(travel, stride) + 1;
      return {shortestOverhung(axis, kernel) ? maximum(fitting, 1) : fitting, before, after};
    }
    // A window that would start after the input's end does not count.
    return {minimum(ceilDiv(travel, stride) + 1, ceilDiv(input + before, stride)), before, after};
  }

  /// As in ONNX Runtime, a pool that rounds down still has one window if that overhangs the padded
  /// input by less than a stride. This is the shortest such input, if there is any.
  std::optional<int64_t> shortestOverhung(size_t axis, const Dim& kernel) const {
    if (!pools_ || ceilMode_ || same_) return std::nullopt;
    const int64_t fitting = span(axis, kernel).value() - pads_[axis] - pads_[rank_ + axis];
    const int64_t shortest = std::max<int64_t>(fitting - strides_[axis] + 1, 1);
    return shortest < fitting ? std::optional(shortest) : std::nullopt;
  }

  AxisSizes transposed(size_t axis, const Dim& positions, const Dim& kernel) const {
    const Dim whole = (positions - 1) * strides_[axis] + span(axis, kernel) + outputPadding_[axis];
    if (same_ || !outputShape_.empty()) {
      const Dim size = outputShape_.empty() ? positions * strides_[axis] : outputShape_[axis];
      return padded(size, whole - size);
    }
    return {whole - pads_[axis] - pads_[rank_ + axis], pads_[axis], pads_[rank_ + axis]};
  }

  WindowAxis axisOf(size_t axis, int64_t input, int64_t output, int64_t kernel,
                    const AxisSizes& sizes) const {
    return {.input = input,
            .output = output,
            .kernel = kernel,
            .stride = strides_[axis],
            .dilation = dilations_[axis],
            .padBefore = sizes.padBefore.value(),
            .padAfter = sizes.padAfter.value()};
  }

 private:
  Dim span(size_t axis, const Dim& kernel) const { return (kernel - 1) * dilations_[axis] + 1; }

  /// Shares the padding that is needed, if any is, between the two ends.
  AxisSizes padded(const Dim& size, const Dim& needed) const {
    const Dim total = maximum(needed, 0);
    const Dim half = floorDiv(total, 2);
    return extraPadAfter_ ? AxisSizes{size, half, total - half}
                          : AxisSizes{size, total - half, half};
  }

  size_t rank_;
  Ints strides_;
  Ints dilations_;
  Ints pads_;
  Ints outputPadding_;
  Ints outputShape_;
  bool pools_;
  bool ceilMode_;
  bool same_ = false;
  bool extraPadAfter_ = false;
};

}  // namespace

Dims windowPositions(OpCall& call, std::span<const Dim> input, std::span<const Dim> kernel) {
  const Window window(call.attributes, input.size(), kernel.size());
  Dims positions;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    call.expectAtLeast(kernel[axis], 1, "the kernel's size");
    if (const auto shortest = window.shortestOverhung(axis, kernel[axis]))
      call.expectAtLeast(input[axis], *shortest, "for this kernel, the input's size");
    const auto placesIn = [&](const Dim& size) {
      return window.forward(axis, size, kernel[axis]).size;
    };
    call.expectAtLeast(placesIn(input[axis]), minimum(input[axis], 1),
                       "the number of places where the kernel fits the padded input");
    // The clamp tells a later Reshape or Expand that this size cannot be -1. If an empty input has
    // no places, the clamp of an earlier layer adds nothing, and the expression stays short.
    const bool keepsEmpty = placesIn(0).upperBound() <= 0;
    positions.push_back(maximum(placesIn(keepsEmpty ? unclamped(input[axis]) : input[axis]), 0));
  }
  return positions;
}

std::vector<WindowAxis> windowAxes(const Attributes& attributes, std::span<const int64_t> input,
                                   std::span<const int64_t> kernel) {
  const Window window(attributes, input.size(), kernel.size());
  std::vector<WindowAxis> axes;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const AxisSizes sizes = window.forward(axis, input[axis], kernel[axis]);
    axes.push_back(window.axisOf(axis, input[axis], sizes.size.value(), kernel[axis], sizes));
  }
  return axes;
}

Dims transposedWindowSizes(OpCall& call, std::span<const Dim> positions,
                           std::span<const Dim> kernel) {
  const Window window(call.attributes, positions.size(), kernel.size());
  Dims sizes;
  for (size_t axis = 0; axis < positions.size(); ++axis) {
    call.expectAtLeast(kernel[axis], 1, "the kernel's size");
    sizes.push_back(window.transposed(axis, positions[axis], kernel[axis]).size);
    call.expectAtLeast(sizes.back(), 0, "the result's size, once the padding is removed,");
  }
  return sizes;
}

std::vector<WindowAxis> transposedWindowAxes(const Attributes& attributes,
                                             std::span<const int64_t> positions,
                                             std::span<const int64_t> kernel) {
  const Window window(attributes, positions.size(), kernel.size());
  std::vector<WindowAxis> axes;
  for (size_t axis = 0; axis < positions.size(); ++axis) {
    const AxisSizes sizes = window.transposed(axis, positions[axis], kernel[axis]);
    axes.push_back(window.axisOf(axis, sizes.size.value(), positions[axis], kernel[axis], sizes));
  }
  return axes;
}

}  // namespace heddle::ops
