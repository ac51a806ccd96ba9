// Where the pixels of a channels-last convolution find their inputs.
//
// A transposed convolution is several plain ones, its phases, whose results interleave. Along each
// axis, the outputs that lie a whole stride apart meet the same subset of the kernel's taps, and
// slide over the input one step at a time. A plain convolution is its own only phase.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

#include "ops/nn/window.h"

namespace heddle::cpu {

class ConvGeometry {
 public:
  class Phase;

  ConvGeometry() = default;
  /// `input` is [batch, spatial..., channels], and `weights` is ONNX's.
  ConvGeometry(const Attributes& attributes, bool transposed, const Shape& input,
               const Shape& weights);

  /// The kernel's taps, by their numbers in row-major order, as the phases read them: those of each
  /// phase together, and in the order of its window.
  static std::vector<size_t> tapOrder(const Attributes& attributes, bool transposed,
                                      const Shape& weights);

  /// The first phase has the most pixels.
  size_t phases() const;
  Phase phase(size_t index) const;

 private:
  /// One phase along one axis.
  struct AxisPhase {
    ops::WindowAxis window;
    size_t firstOutput = 0;
    /// How many of the axis's taps belong to the phases that tapOrder puts before this one.
    size_t earlierTaps = 0;
  };

  struct Axis {
    std::vector<AxisPhase> phases;
    size_t kernel = 0;
    size_t output = 0;
    /// The distance between the outputs of a phase.
    size_t outputStep = 1;
  };

  static Axis transposedAxis(const ops::WindowAxis& forward);

  std::vector<Axis> axes_;
  size_t batch_ = 0;
  size_t channels_ = 0;
};

/// Its pixels are numbered in row-major order through the batch. A line is those along the last
/// axis, and a row of the window is its taps along that axis.
class ConvGeometry::Phase {
 public:
  const ops::WindowAxis& axis(size_t index) const { return axes_[index]->window; }
  const ops::WindowAxis& lastAxis() const { return axis(rank_ - 1); }
  size_t lineLength() const { return static_cast<size_t>(lastAxis().output); }
  size_t pixels() const { return lines_ * lineLength(); }
  size_t windowRows() const { return windowRows_; }
  size_t windowWidth() const { return static_cast<size_t>(lastAxis().kernel); }

  /// Where its taps start in tapOrder.
  size_t firstTap() const { return firstTap_; }

  /// The line of the input that one row of the window reads; nothing or null if that is padding.
  std::optional<size_t> inputLineNumber(size_t line, size_t windowRow) const;
  const float* inputLine(const float* input, size_t line, size_t windowRow) const;

  /// The number of a line's first pixel in the whole result, and the distance to its next.
  size_t outputPixel(size_t line) const;
  size_t outputStep() const { return geometry_->axes_.back().outputStep; }

  /// Calls `visit(line, x, count)` for each part of a line among `count` pixels from `first` on.
  void forEachSegment(size_t first, size_t count, auto visit) const {
    size_t line = first / lineLength();
    for (size_t x = first % lineLength(); count > 0; x = 0, ++line) {
      const size_t length = std::min(count, lineLength() - x);
      visit(line, x, length);
      count -= length;
    }
  }

  /// Fills a table with `count` pixels of an input line, `step` apart from `x` on. Those that lie
  /// in the padding become `zeros`.
  void pointTo(const float* line, int64_t x, int64_t step, size_t count, const float* zeros,
               const float** table) const;

 private:
  friend class ConvGeometry;

  const ConvGeometry* geometry_ = nullptr;
  std::array<const AxisPhase*, kMaxRank> axes_{};
  size_t rank_ = 0;
  size_t lines_ = 0;
  size_t windowRows_ = 1;
  size_t firstTap_ = 0;
};

}  // namespace heddle::cpu
