// RoiAlign and MaxRoiPool, which divide each region of an image into bins. A tile is one region.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "base/element.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/ops/interpolation.h"

namespace heddle::cpu {
namespace {

/// Bounds the time that one absurd region can take.
constexpr double kMostSamplesAcrossBin = 4096;

/// Both operators pool a bin over every pair of a tap along its height and one along its width.
class RegionPool : public TiledKernel {
 protected:
  RegionPool(const Attributes& attributes, bool averages)
      : scale_(attributes.real("spatial_scale")), averages_(averages) {}

  /// The edges of a region along one axis, and the numbers of bins and pixels there.
  struct Side {
    double start;
    double end;
    double bins;
    double length;
  };

  virtual double imageOf(const Operands& operands, size_t region) const = 0;
  virtual void findTaps(const Side& side, double bin, std::vector<Tap>& taps) const = 0;

  bool averages() const { return averages_; }

 private:
  Work prepare(const Operands& operands) final {
    return {.tiles = operands.out().sizeBetween(0, 1),
            .tileCost = uint64_t{16} * operands.out().sizeBetween(1, 4),
            .callerOnly = true};
  }

  void beforeTiles(const Operands& operands) final {
    const int64_t batch = operands.in().dim(0);
    for (size_t region = 0; region < operands.out().sizeBetween(0, 1); ++region) {
      const double image = imageOf(operands, region);
      if (image >= 0 && image < static_cast<double>(batch)) continue;
      fail(ErrorCode::InvalidArgument, "region ", region, " is in image ", image, " of a batch of ",
           batch);
    }
  }

  void compute(const Operands& operands, size_t first, size_t last, std::byte*) const final {
    const Tensor& input = operands.in();
    const Tensor& output = operands.out();
    const DType dtype = input.dtype();
    const auto columns = static_cast<size_t>(output.dim(3));
    std::array<std::vector<Tap>, 2> taps;
    TapTable table;
    for (size_t region = first; region < last; ++region) {
      const auto image = static_cast<size_t>(imageOf(operands, region));
      const std::byte* from = input.data() + image * input.sizeBetween(1, 4) * widthOf(dtype);
      std::byte* to = output.data() + region * output.sizeBetween(1, 4) * widthOf(dtype);
      const Side height = sideOf(operands, region, 2);
      const Side width = sideOf(operands, region, 3);
      table.clear();
      for (size_t bin = 0; bin < output.sizeBetween(2, 4); ++bin) {
        const size_t row = bin / columns;
        findTaps(height, static_cast<double>(row), taps[0]);
        findTaps(width, static_cast<double>(bin % columns), taps[1]);
        if (averages_) {
          table.addProduct(taps, std::span(input.shape()).subspan(2));
          table.endSample();
        } else {
          storeLargest(input, from, taps, to + bin * widthOf(dtype), output.sizeBetween(2, 4));
        }
      }
      if (!averages_) continue;
      Resampling job = table.job(0, table.samples());
      job.outer = input.sizeBetween(1, 2);
      job.inputStride = input.sizeBetween(2, 4);
      job.outputStride = job.samples;
      resample(job, dtype, from, dtype, to);
    }
  }

  /// A row of rois ends with left, top, right and bottom.
  Side sideOf(const Operands& operands, size_t region, int64_t axis) const {
    const Tensor& rois = operands.in(1);
    const size_t at = (region + 1) * rois.sizeBetween(1, 2) - (axis == 2 ? 3 : 4);
    const Side side{rois.doubleAt(at) * scale_, rois.doubleAt(at + 2) * scale_,
                    static_cast<double>(operands.out().dim(axis)),
                    static_cast<double>(operands.in().dim(axis))};
    if (!std::isfinite(static_cast<float>(side.end) - static_cast<float>(side.start))) {
      fail(ErrorCode::InvalidArgument, "region ", region, " has an edge that is not finite");
    }
    return side;
  }

  /// For each channel, the largest of the weighted taps, or zero if there are none.
  static void storeLargest(const Tensor& input, const std::byte* image,
                           const std::array<std::vector<Tap>, 2>& taps, std::byte* to,
                           size_t stride) {
    const size_t pixels = input.sizeBetween(2, 4);
    const size_t width = input.sizeBetween(3, 4);
    const bool empty = taps[0].empty() || taps[1].empty();
    for (size_t channel = 0; channel < input.sizeBetween(1, 2); ++channel) {
      double largest = empty ? 0 : -std::numeric_limits<double>::infinity();
      for (const Tap& y : taps[0]) {
        for (const Tap& x : taps[1]) {
          const size_t at = channel * pixels + y.position * width + x.position;
          const double value = y.weight * x.weight * loadDouble(input.dtype(), image, at);
          if (value > largest || std::isnan(value)) largest = value;
        }
      }
      storeDouble(input.dtype(), to, channel * stride, largest);
    }
  }

  double scale_;
  bool averages_;
};

/// In the mode "max", ONNX takes the largest term of any bilinear sample, not the largest sample.
class RoiAlignKernel final : public RegionPool {
 public:
  explicit RoiAlignKernel(const Attributes& attributes)
      : RegionPool(attributes, attributes.string("mode") == "avg"),
        halfPixel_(attributes.string("coordinate_transformation_mode") == "half_pixel"),
        samples_(static_cast<double>(attributes.integer("sampling_ratio"))) {}

 private:
  double imageOf(const Operands& operands, size_t region) const override {
    return operands.in(2).doubleAt(region);
  }

  void findTaps(const Side& side, double bin, std::vector<Tap>& taps) const override {
    taps.clear();
    if (side.length == 0) return;
    const double extent = side.end - side.start;
    const double size = (halfPixel_ ? extent : std::max(extent, 1.0)) / side.bins;
    const double samples = samples_ > 0 ? samples_ : std::ceil(static_cast<float>(size));
    if (samples > kMostSamplesAcrossBin) {
      fail(ErrorCode::LimitExceeded, "a bin would be ", samples, " samples across");
    }
    const auto add = [&](double at, double weight) {
      const auto position = static_cast<size_t>(std::min(at, side.length - 1));
      if (!averages()) return taps.push_back({position, weight});
      auto tap = std::ranges::find(taps, position, &Tap::position);
      if (tap == taps.end()) tap = taps.insert(tap, {position, 0});
      tap->weight += weight / samples;
    };
    for (int sample = 0; sample < samples; ++sample) {
      const double place =
          side.start - (halfPixel_ ? 0.5 : 0) + (bin + (sample + 0.5) / samples) * size;
      if (place < -1 || place > side.length) {
        add(0, 0);
        continue;
      }
      const double inside = std::clamp(place, 0.0, side.length - 1);
      const double below = std::floor(inside);
      add(below, 1 - (inside - below));
      add(below + 1, inside - below);
    }
  }

  bool halfPixel_;
  /// Across a bin; unless it is positive, about one for each pixel.
  double samples_;
};

class MaxRoiPoolKernel final : public RegionPool {
 public:
  explicit MaxRoiPoolKernel(const Attributes& attributes) : RegionPool(attributes, false) {}

 private:
  double imageOf(const Operands& operands, size_t region) const override {
    return operands.in(1).doubleAt(region * 5);
  }

  /// Edges snap to pixels. Models are trained with the snapping of float32 arithmetic.
  void findTaps(const Side& side, double bin, std::vector<Tap>& taps) const override {
    const float start = std::round(static_cast<float>(side.start));
    const float end = std::round(static_cast<float>(side.end));
    const float size = std::max(end - start + 1, 1.0F) / static_cast<float>(side.bins);
    const auto pixel = [&](float offset) {
      return static_cast<size_t>(std::clamp<double>(start + offset, 0, side.length));
    };
    const size_t last = pixel(std::ceil(static_cast<float>(bin + 1) * size));
    taps.clear();
    for (size_t at = pixel(std::floor(static_cast<float>(bin) * size)); at < last; ++at) {
      taps.push_back({at, 1});
    }
  }
};

}  // namespace

void addRegionPoolKernels(KernelTable& table) {
  table.add("RoiAlign", create<RoiAlignKernel>);
  table.add("MaxRoiPool", create<MaxRoiPoolKernel>);
}

}  // namespace heddle::cpu
