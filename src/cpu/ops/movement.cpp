// Transpose, Expand, Tile, Slice, Concat and Split: each plans strided copies when it is bound.
#include <algorithm>
#include <vector>

#include "cpu/common/cpu_kernel.h"
#include "cpu/common/strided_copy.h"
#include "cpu/kernel_list.h"
#include "ops/tensor/slice_range.h"

namespace heddle::cpu {
namespace {

using ops::StridedView;

/// A copy from one operand to one result.
struct Move {
  size_t input;
  size_t output;
  StridedCopy copy;
  /// Whether the result starts with the operand's bytes, just as they are.
  bool isPrefix = false;
};
using Moves = std::vector<Move>;

class CopyKernel final : public TiledKernel {
 public:
  using Planner = void (*)(const Operands&, const Attributes&, Moves&);

  CopyKernel(Planner planner, Attributes attributes)
      : planner_(planner), attributes_(std::move(attributes)) {}

  bool buildsOnFirstOperand() const override { return !moves_.empty() && moves_[0].isPrefix; }

 private:
  Work prepare(const Operands& operands) override {
    moves_.clear();
    planner_(operands, attributes_, moves_);
    Work work{.tiles = 0};
    for (const Move& move : moves_) {
      work.tiles += move.copy.tiles();
      work.tileCost = std::max<uint64_t>(work.tileCost, move.copy.tileSize());
    }
    return work;
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* /*scratch*/) const override {
    size_t start = 0;
    for (const Move& move : moves_) {
      const size_t end = start + move.copy.tiles();
      const bool isInPlace = move.isPrefix && operands.in().data() == operands.out().data();
      if (first < end && start < last && !isInPlace) {
        move.copy.run(operands.in(move.input).data(), operands.out(move.output).data(),
                      std::max(first, start) - start, std::min(last, end) - start);
      }
      start = end;
    }
  }

  Planner planner_;
  Attributes attributes_;
  Moves moves_;
};

KernelTable::Create copyKernel(CopyKernel::Planner planner) {
  return [=](KernelRequest& request) { return copiesOf(CopyKernel(planner, request.attributes)); };
}

/// Fills a whole result from a view of the first operand.
void addRead(const Operands& operands, const StridedView& view, Moves& moves, size_t output = 0) {
  const size_t width = widthOf(operands.in().dtype());
  moves.push_back({0, output, StridedCopy(width, view, StridedView::whole(view.shape))});
}

void planTranspose(const Operands& operands, const Attributes& attributes, Moves& moves) {
  const Shape& shape = operands.in().shape();
  addRead(operands, ops::transposedView(shape, ops::permutationOf(attributes, shape.size())),
          moves);
}

void planExpand(const Operands& operands, const Attributes& /*attributes*/, Moves& moves) {
  addRead(operands, ops::broadcastView(operands.in().shape(), operands.out().shape()), moves);
}

void planTile(const Operands& operands, const Attributes& /*attributes*/, Moves& moves) {
  addRead(operands, ops::tiledView(operands.in().shape(), operands.out().shape()), moves);
}

void planSlice(const Operands& operands, const Attributes& /*attributes*/, Moves& moves) {
  const Shape& shape = operands.in().shape();
  StridedView view = StridedView::whole(shape);
  for (size_t i = 0; i < operands.in(1).size(); ++i) {
    const size_t axis = operands.has(3) ? normalizeAxis(operands.in(3).intAt(i), shape.size()) : i;
    const int64_t step = operands.has(4) ? operands.in(4).intAt(i) : 1;
    const auto range =
        ops::sliceRange(shape[axis], operands.in(1).intAt(i), operands.in(2).intAt(i), step);
    // Numbers always have a known sign.
    if (range) view.narrow(axis, range->first.value(), range->count.value(), step);
  }
  addRead(operands, view, moves);
}

void planConcat(const Operands& operands, const Attributes& attributes, Moves& moves) {
  const Tensor& whole = operands.out();
  const size_t axis = normalizeAxis(attributes.integer("axis"), whole.rank());
  int64_t start = 0;
  for (size_t input = 0; input < operands.inputCount(); ++input) {
    const Shape& part = operands.in(input).shape();
    StridedView place = StridedView::whole(whole.shape());
    place.narrow(axis, start, part[axis]);
    moves.push_back({input, 0, StridedCopy(widthOf(whole.dtype()), StridedView::whole(part), place),
                     input == 0 && whole.sizeBetween(0, axis) == 1});
    start += part[axis];
  }
}

void planSplit(const Operands& operands, const Attributes& attributes, Moves& moves) {
  const Shape& whole = operands.in().shape();
  const size_t axis = normalizeAxis(attributes.integer("axis"), whole.size());
  int64_t start = 0;
  for (size_t output = 0; output < operands.outputCount(); ++output) {
    StridedView part = StridedView::whole(whole);
    part.narrow(axis, start, operands.out(output).shape()[axis]);
    addRead(operands, part, moves, output);
    start += part.shape[axis];
  }
}

}  // namespace

void addMovementKernels(KernelTable& table) {
  table.add("Transpose", copyKernel(planTranspose));
  table.add("Expand", copyKernel(planExpand));
  table.add("Tile", copyKernel(planTile));
  table.add("Slice", copyKernel(planSlice));
  table.add("Concat", copyKernel(planConcat));
  table.add("Split", copyKernel(planSplit));
}

}  // namespace heddle::cpu
