// Pad, row by row. A row runs along the last padded axis, and each of its cells is all of the axes
// after that one.
#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/micro/copy.h"

namespace heddle::cpu {
namespace {

enum class PadMode : uint8_t { Constant, Reflect, Edge, Wrap };

PadMode padModeNamed(const std::string& name) {
  if (name == "reflect") return PadMode::Reflect;
  if (name == "edge") return PadMode::Edge;
  return name == "wrap" ? PadMode::Wrap : PadMode::Constant;
}

/// An axis of the result: `before` new positions, `kept` of the input's from `skipped` on, and new
/// ones up to `size`.
struct PaddedAxis {
  bool keeps(size_t position) const { return position >= before && position - before < kept; }

  /// The byte offset in the input that a position reads, unless it holds the constant.
  size_t sourceOf(size_t position, PadMode mode) const {
    const auto count = static_cast<int64_t>(kept);
    int64_t at = static_cast<int64_t>(position) - static_cast<int64_t>(before);
    if (mode == PadMode::Edge || count == 1) {
      at = std::clamp<int64_t>(at, 0, count - 1);
    } else if (!keeps(position)) {
      const int64_t period = mode == PadMode::Wrap ? count : 2 * (count - 1);
      at -= floorDiv(at, period) * period;
      if (at >= count) at = period - at;
    }
    return (skipped + static_cast<size_t>(at)) * stride;
  }

  size_t size = 1;
  size_t before = 0;
  size_t kept = 1;
  size_t skipped = 0;
  /// Of the input, in bytes.
  size_t stride = 0;
};

class PadKernel final : public TiledKernel {
 public:
  explicit PadKernel(const Attributes& attributes)
      : mode_(padModeNamed(attributes.string("mode"))) {}

 private:
  Work prepare(const Operands& operands) override {
    const Tensor& input = operands.in();
    const Tensor& output = operands.out();
    width_ = widthOf(input.dtype());
    Ints pads(input.rank(), 0);
    for (size_t i = 0; i < operands.in(1).size() / 2; ++i) {
      const size_t axis = operands.has(3) ? normalizeAxis(operands.in(3).intAt(i), pads.size()) : i;
      pads[axis] = operands.in(1).intAt(i);
    }

    // A leading axis of one position serves as the row where nothing is padded.
    outer_.assign(1, {.stride = input.bytes()});
    size_t rowAxis = 0;
    for (size_t axis = 0; axis < input.rank(); ++axis) {
      const int64_t available = input.shape()[axis];
      const int64_t size = output.shape()[axis];
      const int64_t before = std::clamp<int64_t>(pads[axis], 0, size);
      const int64_t skipped = -std::clamp<int64_t>(pads[axis], -available, 0);
      outer_.push_back({static_cast<size_t>(size), static_cast<size_t>(before),
                        static_cast<size_t>(std::min(available - skipped, size - before)),
                        static_cast<size_t>(skipped),
                        input.size() > 0 ? input.sizeBetween(axis + 1, input.rank()) * width_ : 0});
      if (pads[axis] != 0 || size != available) rowAxis = axis + 1;
    }
    row_ = outer_[rowAxis];
    outer_.resize(rowAxis);
    cell_ = output.sizeBetween(rowAxis, output.rank());

    borders_.clear();
    if (mode_ != PadMode::Constant) {
      for (size_t i = 0; i < row_.before; ++i) borders_.push_back(row_.sourceOf(i, mode_));
      for (size_t i = row_.before + row_.kept; i < row_.size; ++i) {
        borders_.push_back(row_.sourceOf(i, mode_));
      }
    }
    return {.tiles = output.size() / (row_.size * cell_), .tileCost = row_.size * cell_};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* /*scratch*/) const override {
    constexpr uint64_t kZero = 0;
    const void* constant = operands.has(2) ? operands.in(2).data<const void>() : &kZero;
    for (size_t row = first; row < last; ++row) {
      std::byte* to = operands.out().data() + row * row_.size * cell_ * width_;
      if (const std::optional<size_t> source = sourceOfRow(row)) {
        padRow(operands.in().data() + *source, constant, to);
      } else {
        fillElements(constant, width_, row_.size * cell_, to);
      }
    }
  }

  /// Absent for a row that holds only the constant.
  std::optional<size_t> sourceOfRow(size_t row) const {
    if (row_.kept == 0) return std::nullopt;
    size_t offset = 0;
    for (size_t axis = outer_.size(); axis-- > 1;) {
      const size_t position = row % outer_[axis].size;
      row /= outer_[axis].size;
      if (mode_ == PadMode::Constant && !outer_[axis].keeps(position)) return std::nullopt;
      offset += outer_[axis].sourceOf(position, mode_);
    }
    return offset;
  }

  void padRow(const std::byte* from, const void* constant, std::byte* to) const {
    const size_t cellBytes = cell_ * width_;
    const size_t end = row_.before + row_.kept;
    std::memcpy(to + row_.before * cellBytes, from + row_.skipped * cellBytes,
                row_.kept * cellBytes);
    if (mode_ == PadMode::Constant) {
      fillElements(constant, width_, row_.before * cell_, to);
      fillElements(constant, width_, (row_.size - end) * cell_, to + end * cellBytes);
    } else {
      gatherRuns(from, std::span(borders_).first(row_.before), cellBytes, to);
      gatherRuns(from, std::span(borders_).subspan(row_.before), cellBytes, to + end * cellBytes);
    }
  }

  PadMode mode_;
  size_t width_ = 0;
  std::vector<PaddedAxis> outer_;
  PaddedAxis row_;
  /// The elements in a cell.
  size_t cell_ = 0;
  /// What each new cell of a row repeats, as an offset from the start of the input's row.
  std::vector<size_t> borders_;
};

}  // namespace

void addPadKernels(KernelTable& table) { table.add("Pad", create<PadKernel>); }

}  // namespace heddle::cpu
