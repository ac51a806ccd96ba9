// GridSample in any number of dimensions. A tile is a run of points in one image: their taps are
// found once, and applied to every channel.
#include <algorithm>
#include <array>

#include "base/element.h"
#include "cpu/common/convert.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/micro/ops/grid.h"

namespace heddle::cpu {
namespace {

GridMode gridModeOf(const Attributes& attributes) {
  using enum GridMode::Padding;
  const std::string& mode = attributes.string("mode");
  const std::string& padding = attributes.string("padding_mode");
  return {.taps = mode == "nearest" ? 1U : (mode == "cubic" ? 4U : 2U),
          .padding = padding == "border" ? Border : (padding == "reflection" ? Reflection : Zeros),
          .alignsCorners = attributes.flag("align_corners")};
}

class GridSampleKernel final : public TiledKernel {
 public:
  explicit GridSampleKernel(const Attributes& attributes) : mode_(gridModeOf(attributes)) {}

 private:
  Work prepare(const Operands& operands) override {
    const Tensor& output = operands.out();
    rank_ = output.rank() - 2;
    points_ = output.sizeBetween(2, output.rank());
    tilesPerImage_ = (points_ + kGridPoints - 1) / kGridPoints;
    combinations_ = 1;
    for (size_t axis = 0; axis < rank_; ++axis) combinations_ *= mode_.taps;
    return {.tiles = output.sizeBetween(0, 1) * tilesPerImage_,
            .tileCost = uint64_t{kGridPoints} * (output.sizeBetween(1, 2) + 2) * combinations_,
            .scratchBytes =
                (rank_ * mode_.taps + 1) * sizeof(GridTaps) + rank_ * kGridPoints * sizeof(double)};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    const Tensor& input = operands.in();
    const DType dtype = input.dtype();
    const size_t width = widthOf(dtype);
    auto* taps = reinterpret_cast<GridTaps*>(scratch);
    for (size_t tile = first; tile < last; ++tile) {
      const size_t image = tile / tilesPerImage_;
      const size_t start = tile % tilesPerImage_ * kGridPoints;
      const GridChannels channels{input.sizeBetween(1, 2), std::min(points_ - start, kGridPoints),
                                  input.sizeBetween(2, input.rank()), points_};
      const std::byte* from = input.data() + image * channels.count * channels.inputStride * width;
      std::byte* to = operands.out().data() + (image * channels.count * points_ + start) * width;
      if (input.size() > 0) findTaps(operands, image * points_ + start, channels.points, taps);
      if (dtype != DType::Float32 || input.size() == 0) {
        sampleInFloat64(taps, channels, dtype, from, to);
        continue;
      }
      for (size_t i = 0; i < combinations_; ++i) {
        addGridTaps(combination(taps, i), channels, i == 0, reinterpret_cast<const float*>(from),
                    reinterpret_cast<float*>(to));
      }
    }
  }

  /// Fills the tables of each axis, the innermost first, as a point's coordinates are.
  void findTaps(const Operands& operands, size_t first, size_t count, GridTaps* taps) const {
    const Tensor& grid = operands.in(1);
    auto* coordinates = reinterpret_cast<double*>(taps + rank_ * mode_.taps + 1);
    convert(grid.dtype(), grid.data() + first * rank_ * widthOf(grid.dtype()), DType::Float64,
            coordinates, count * rank_);
    std::fill(coordinates + count * rank_, coordinates + kGridPoints * rank_, 0);
    for (size_t axis = 0, stride = 1; axis < rank_; ++axis) {
      const auto length = static_cast<size_t>(operands.in().shape()[rank_ + 1 - axis]);
      findGridTaps(mode_, coordinates + axis, rank_, length, stride, taps + axis * mode_.taps);
      stride *= length;
    }
  }

  /// One of the ways to choose a tap along each axis. It is built behind the axes' tables.
  const GridTaps& combination(GridTaps* taps, size_t index) const {
    GridTaps& joined = taps[rank_ * mode_.taps];
    const GridTaps* result = &taps[index % mode_.taps];
    for (size_t axis = 1; axis < rank_; ++axis, result = &joined) {
      index /= mode_.taps;
      joinGridTaps(*result, taps[axis * mode_.taps + index % mode_.taps], joined);
    }
    return *result;
  }

  /// For any dtype. An empty image gives zeros.
  void sampleInFloat64(GridTaps* taps, const GridChannels& channels, DType dtype,
                       const std::byte* from, std::byte* to) const {
    for (size_t channel = 0; channel < channels.count; ++channel) {
      std::array<double, kGridPoints> sums{};
      for (size_t i = 0; i < combinations_ && channels.inputStride > 0; ++i) {
        const auto& [offsets, weights] = combination(taps, i);
        for (size_t point = 0; point < channels.points; ++point) {
          if (weights[point] == 0) continue;
          sums[point] += weights[point] *
                         loadDouble(dtype, from, channel * channels.inputStride + offsets[point]);
        }
      }
      for (size_t point = 0; point < channels.points; ++point) {
        storeDouble(dtype, to, channel * channels.outputStride + point, sums[point]);
      }
    }
  }

  GridMode mode_;
  size_t rank_ = 0;
  size_t points_ = 0;
  size_t tilesPerImage_ = 0;
  size_t combinations_ = 1;
};

}  // namespace

void addGridSampleKernels(KernelTable& table) { table.add("GridSample", create<GridSampleKernel>); }

}  // namespace heddle::cpu
