// Pad and Trilu, row by row. A row of Pad runs along the last padded axis, and each of its cells is
// all of the axes after that one.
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
  /// Rows are padded together, as many as stay in the first level of cache.
  static constexpr size_t kBatchBytes = size_t{8} << 10;
  static constexpr size_t kShortRowBytes = 512;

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
    const size_t rowBytes = row_.size * cell_ * width_;
    for (size_t row = first, count = 0; row < last; row += count) {
      count = std::min({last - row, rowsInStep(row), kBatchBytes / rowBytes + 1});
      std::byte* to = operands.out().data() + row * rowBytes;
      const std::optional<size_t> source = sourceOfRow(row);
      // Short rows are quicker to fill whole than border by border.
      const bool isFilled = !source || (mode_ == PadMode::Constant && rowBytes < kShortRowBytes);
      if (isFilled) fillElements(constant, width_, count * row_.size * cell_, to);
      if (source) padRows(operands.in().data() + *source, isFilled ? nullptr : constant, to, count);
    }
  }

  /// How many rows from this one on have evenly spaced sources, or all have none.
  size_t rowsInStep(size_t row) const {
    if (outer_.empty()) return 1;
    const PaddedAxis& axis = outer_.back();
    const size_t position = row % axis.size;
    return axis.keeps(position) ? axis.before + axis.kept - position : 1;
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

  /// `constant` is null if the borders are filled already.
  void padRows(const std::byte* from, const void* constant, std::byte* to, size_t count) const {
    const size_t cellBytes = cell_ * width_;
    const size_t end = row_.before + row_.kept;
    const CopyAxis rows{count, static_cast<ptrdiff_t>(outer_.empty() ? 0 : outer_.back().stride),
                        static_cast<ptrdiff_t>(row_.size * cellBytes)};
    copyRuns(from + row_.skipped * cellBytes, to + row_.before * cellBytes, rows,
             row_.kept * cellBytes);
    if (constant == nullptr) return;
    if (mode_ != PadMode::Constant && borders_.size() < count) {
      for (size_t i = 0; i < borders_.size(); ++i) {
        const size_t position = i < row_.before ? i : i + row_.kept;
        copyRuns(from + borders_[i], to + position * cellBytes, rows, cellBytes);
      }
      return;
    }
    for (size_t row = 0; row < count; ++row) {
      std::byte* start = to + row * rows.to;
      if (mode_ == PadMode::Constant) {
        fillElements(constant, width_, row_.before * cell_, start);
        fillElements(constant, width_, (row_.size - end) * cell_, start + end * cellBytes);
      } else {
        const std::byte* source = from + row * rows.from;
        gatherRuns(source, std::span(borders_).first(row_.before), cellBytes, start);
        gatherRuns(source, std::span(borders_).subspan(row_.before), cellBytes,
                   start + end * cellBytes);
      }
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

class TriluKernel final : public TiledKernel {
 public:
  explicit TriluKernel(const Attributes& attributes) : upper_(attributes.flag("upper")) {}

 private:
  Work prepare(const Operands& operands) override {
    const auto columns = static_cast<size_t>(operands.out().dim(-1));
    return {.tiles = operands.out().size() / columns, .tileCost = columns};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* /*scratch*/) const override {
    const Tensor& output = operands.out();
    const int64_t rows = output.dim(-2);
    const int64_t columns = output.dim(-1);
    const size_t width = widthOf(output.dtype());
    const size_t rowBytes = static_cast<size_t>(columns) * width;
    const int64_t k = std::clamp(operands.has(1) ? operands.in(1).intAt(0) : 0, -rows, columns);
    for (size_t row = first; row < last; ++row) {
      const int64_t edge = static_cast<int64_t>(row) % rows + k + (upper_ ? 0 : 1);
      const size_t left = static_cast<size_t>(std::clamp<int64_t>(edge, 0, columns)) * width;
      const size_t kept = row * rowBytes + (upper_ ? left : 0);
      const size_t keptBytes = upper_ ? rowBytes - left : left;
      std::memcpy(output.data() + kept, operands.in().data() + kept, keptBytes);
      std::memset(output.data() + row * rowBytes + (upper_ ? 0 : left), 0, rowBytes - keptBytes);
    }
  }

  bool upper_;
};

}  // namespace

void addPadKernels(KernelTable& table) {
  table.add("Pad", create<PadKernel>);
  table.add("Trilu", create<TriluKernel>, [](const Graph& graph, const Node& node) {
    return bitsOf(graph.value(node.inputs[0]).type.dtype) >= 8;
  });
}

}  // namespace heddle::cpu
