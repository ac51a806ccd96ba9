// Col2Im in float32; other dtypes run as its expansion. A tile is one channel of one image.
#include <algorithm>

#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/micro/conv/lines.h"
#include "ops/nn/window.h"

namespace heddle::cpu {
namespace {

class Col2Im final : public TiledKernel {
 public:
  explicit Col2Im(Attributes attributes) : attributes_(std::move(attributes)) {}

 private:
  /// Elements that are added along the last axis, from this tap of this position on.
  struct Run {
    int64_t position;
    int64_t tap;
    size_t count;
  };

  Work prepare(const Operands& operands) override {
    const Tensor& image = operands.out();
    axes_ =
        ops::windowAxes(attributes_, std::span(image.shape()).subspan(2), operands.in(2).toInts());
    positions_ = operands.in().sizeBetween(2, 3);
    listRuns(axes_.back());
    const size_t planes = image.sizeBetween(0, 2);
    blocksSize_ = operands.in().size() / planes;
    imageSize_ = image.size() / planes;
    return {.tiles = planes, .tileCost = uint64_t{blocksSize_} + imageSize_};
  }

  /// Blocks that lie far apart, as in overlap-add, are added one by one. Others go tap by tap.
  void listRuns(const ops::WindowAxis& axis) {
    constexpr int64_t kLongStride = 8;
    const bool byBlock = axis.stride >= kLongStride;
    // Positions and taps play the same part, so this is the axis with the runs as its windows.
    ops::WindowAxis runs = axis;
    if (!byBlock) {
      std::swap(runs.output, runs.kernel);
      std::swap(runs.stride, runs.dilation);
    }
    blocksStep_ = byBlock ? positions_ : 1;
    imageStep_ = static_cast<size_t>(runs.dilation);
    runs_.clear();
    for (int64_t run = 0; run < runs.output && positions_ > 0; ++run) {
      const auto [first, last] = runs.tapsInside(run);
      if (first == last) continue;
      runs_.push_back(
          {byBlock ? run : first, byBlock ? first : run, static_cast<size_t>(last - first)});
    }
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* /*scratch*/) const override {
    for (size_t plane = first; plane < last; ++plane) {
      float* image = operands.out().data<float>() + plane * imageSize_;
      std::fill_n(image, imageSize_, 0.0F);
      add(operands.in().data<float>() + plane * blocksSize_, image, 0, {});
    }
  }

  void add(const float* blocks, float* image, size_t index, ops::WindowMeeting outer) const {
    const ops::WindowAxis& axis = axes_[index];
    if (index + 1 == axes_.size()) {
      for (const Run& run : runs_) {
        const ops::WindowMeeting at = outer.along(axis, run.position, run.tap);
        addLine(blocks + static_cast<size_t>(at.tap) * positions_ + at.position, blocksStep_,
                image + at.element, imageStep_, run.count);
      }
      return;
    }
    for (int64_t position = 0; position < axis.output && positions_ > 0; ++position) {
      const auto [first, last] = axis.tapsInside(position);
      for (int64_t tap = first; tap < last; ++tap) {
        add(blocks, image, index + 1, outer.along(axis, position, tap));
      }
    }
  }

  Attributes attributes_;
  std::vector<ops::WindowAxis> axes_;
  size_t positions_ = 0;
  std::vector<Run> runs_;
  /// From one element of a run to the next.
  size_t blocksStep_ = 0;
  size_t imageStep_ = 0;
  /// The elements of one channel.
  size_t blocksSize_ = 0;
  size_t imageSize_ = 0;
};

}  // namespace

void addCol2ImKernels(KernelTable& table) { table.add("Col2Im", create<Col2Im>, takesFloat32); }

}  // namespace heddle::cpu
