// GridSample in any number of dimensions. A tile is a run of points in one image: their taps are
// found once, and applied to every channel.
#include <algorithm>
#include <cmath>
#include <vector>

#include "cpu/common/convert.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/ops/interpolation.h"

namespace heddle::cpu {
namespace {

constexpr size_t kPointsPerTile = 256;
constexpr double kCubicSlope = -0.75;
/// Beyond every image, and small enough that its neighbours are distinct numbers.
constexpr double kFarAway = 0x1p40;

class GridSampleKernel final : public TiledKernel {
 public:
  explicit GridSampleKernel(const Attributes& attributes)
      : alignsCorners_(attributes.flag("align_corners")),
        nearest_(attributes.string("mode") == "nearest"),
        cubic_(attributes.string("mode") == "cubic"),
        clamps_(attributes.string("padding_mode") == "border"),
        reflects_(attributes.string("padding_mode") == "reflection") {}

 private:
  Work prepare(const Operands& operands) override {
    const Tensor& output = operands.out();
    points_ = output.sizeBetween(2, output.rank());
    tilesPerImage_ = (points_ + kPointsPerTile - 1) / kPointsPerTile;
    return {.tiles = output.sizeBetween(0, 1) * tilesPerImage_,
            .tileCost = (uint64_t{kPointsPerTile} * output.sizeBetween(1, 2)) << output.rank(),
            .scratchBytes = kPointsPerTile * (output.rank() - 2) * sizeof(double),
            .callerOnly = true};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    const Tensor& input = operands.in();
    const Tensor& grid = operands.in(1);
    const std::span lengths = std::span(input.shape()).subspan(2);
    const size_t rank = lengths.size();
    const size_t width = widthOf(input.dtype());
    std::vector<std::vector<Tap>> axes(rank);
    auto* coordinates = reinterpret_cast<double*>(scratch);
    TapTable table;
    for (size_t tile = first; tile < last; ++tile) {
      const size_t image = tile / tilesPerImage_;
      const size_t start = tile % tilesPerImage_ * kPointsPerTile;
      const size_t count = std::min(points_ - start, kPointsPerTile);
      convert(grid.dtype(), grid.data() + (image * points_ + start) * rank * widthOf(grid.dtype()),
              DType::Float64, coordinates, count * rank);
      table.clear();
      for (size_t point = 0; point < count; ++point) {
        // A point's coordinates start with the innermost axis.
        for (size_t axis = 0; axis < rank; ++axis) {
          findTaps(coordinates[(point + 1) * rank - 1 - axis], lengths[axis], axes[axis]);
        }
        table.addProduct(axes, lengths);
        table.endSample();
      }
      Resampling job = table.job(0, table.samples());
      job.outer = input.sizeBetween(1, 2);
      job.inputStride = input.sizeBetween(2, input.rank());
      job.outputStride = points_;
      resample(job, input.dtype(), input.data() + image * job.outer * job.inputStride * width,
               input.dtype(),
               operands.out().data() + (image * job.outer * points_ + start) * width);
    }
  }

  void findTaps(double coordinate, int64_t length, std::vector<Tap>& taps) const {
    taps.clear();
    if (length == 0) return;
    if (std::isnan(coordinate)) return taps.push_back({0, coordinate});
    const auto last = static_cast<double>(length - 1);
    const double extent = alignsCorners_ ? last : last + 1;
    const double place = (std::clamp(coordinate, -kFarAway, kFarAway) * extent + last) / 2;
    const auto add = [&](int64_t at, double weight) {
      const int64_t index = padded(at, length);
      if (index >= 0 && index < length) taps.push_back({static_cast<size_t>(index), weight});
    };
    const double near = std::clamp(place, -kFarAway, kFarAway);
    // The grid is rarely more exact than float32, so that is the precision in which ties are ties.
    if (nearest_) return add(static_cast<int64_t>(std::nearbyint(static_cast<float>(near))), 1.0);
    const double below = std::floor(near);
    const auto first = static_cast<int64_t>(below);
    for (int step = cubic_ ? -1 : 0; step <= (cubic_ ? 2 : 1); ++step) {
      const double distance = below + step - near;
      add(first + step, cubic_ ? cubicWeight(distance, kCubicSlope) : linearWeight(distance));
    }
  }

  /// The element that stands at `index` in the padded axis. Zeros stay out of range.
  int64_t padded(int64_t index, int64_t length) const {
    if (clamps_) return std::clamp<int64_t>(index, 0, length - 1);
    if (!reflects_) return index;
    // The mirrors are on the outermost elements, or half a step beyond them.
    const int64_t gap = alignsCorners_ ? 0 : 1;
    const int64_t period = std::max<int64_t>(2 * (length - 1 + gap), 1);
    const int64_t phase = index - floorDiv(index, period) * period;
    return phase < length ? phase : period - gap - phase;
  }

  bool alignsCorners_;
  bool nearest_;
  bool cubic_;
  bool clamps_;
  bool reflects_;

  size_t points_ = 0;
  size_t tilesPerImage_ = 0;
};

}  // namespace

void addGridSampleKernels(KernelTable& table) { table.add("GridSample", create<GridSampleKernel>); }

}  // namespace heddle::cpu
