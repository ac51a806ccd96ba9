// Operators that rearrange elements: strided copies and Pad. Also those that fill a tensor.
#include <algorithm>

#include "ops/tensor/slice_range.h"
#include "webgpu/families.h"

namespace heddle::webgpu {
namespace {

using ops::StridedView;

Dispatch& copy(Launch& launch, Slot input, const StridedView& from, Slot output,
               const StridedView& to) {
  const auto size = static_cast<int64_t>(elementCount(from.shape));
  const auto endsInQuads = [](const StridedView& view) {
    return !view.shape.empty() && holdsQuads(view, view.shape.size() - 1);
  };
  const DType dtype = launch.in(input).dtype();
  const bool inQuads =
      (dtype == DType::Float32 || dtype == DType::Float16) && endsInQuads(from) && endsInQuads(to);
  return launch.dispatch("copy", {input}, {output})
      .flag("QUADS", inQuads)
      .readsQuads(0, inQuads)
      .writesQuads(0, inQuads)
      .view(from)
      .view(to)
      .elements(inQuads ? size / 4 : size);
}

/// Fills a whole result from a view of the first operand.
Dispatch& read(Launch& launch, const StridedView& view, size_t output = 0) {
  return copy(launch, 0, view, launch.result(output), StridedView::whole(view.shape));
}

void planTranspose(Launch& launch) {
  const Shape& shape = launch.in().shape();
  read(launch, ops::transposedView(shape, ops::permutationOf(launch.attributes, shape.size())));
}

void planExpand(Launch& launch) {
  read(launch, ops::broadcastView(launch.in().shape(), launch.out().shape()));
}

void planTile(Launch& launch) {
  read(launch, ops::tiledView(launch.in().shape(), launch.out().shape()));
}

/// The axis that entry `i` of a Slice's or a Pad's lists is about.
size_t listedAxis(const Launch& launch, size_t i) {
  return launch.operands.has(3) ? normalizeAxis(launch.in(3).intAt(i), launch.in().rank()) : i;
}

void planSlice(Launch& launch) {
  const Shape& shape = launch.in().shape();
  StridedView view = StridedView::whole(shape);
  for (size_t i = 0; i < launch.in(1).size(); ++i) {
    const size_t axis = listedAxis(launch, i);
    const int64_t step = launch.operands.has(4) ? launch.in(4).intAt(i) : 1;
    const auto range =
        ops::sliceRange(shape[axis], launch.in(1).intAt(i), launch.in(2).intAt(i), step);
    if (range) view.narrow(axis, range->first.value(), range->count.value(), step);
  }
  read(launch, view);
}

void planConcat(Launch& launch) {
  const size_t axis = launch.axis();
  int64_t start = 0;
  for (size_t input = 0; input < launch.operands.inputCount(); ++input) {
    const Shape& part = launch.in(input).shape();
    StridedView place = StridedView::whole(launch.out().shape());
    place.narrow(axis, start, part[axis]);
    copy(launch, input, StridedView::whole(part), launch.result(), place);
    start += part[axis];
  }
}

void planSplit(Launch& launch) {
  const size_t axis = launch.axis();
  int64_t start = 0;
  for (size_t output = 0; output < launch.operands.outputCount(); ++output) {
    StridedView part = StridedView::whole(launch.in().shape());
    part.narrow(axis, start, launch.out(output).shape()[axis]);
    read(launch, part, output);
    start += part.shape[axis];
  }
}

void planPad(Launch& launch) {
  const Shape& shape = launch.in().shape();
  Ints pads(shape.size());
  for (size_t i = 0; i < launch.in(1).size() / 2; ++i) {
    pads[listedAxis(launch, i)] = launch.in(1).intAt(i);
  }
  const Ints strides = contiguousStrides(shape);
  int64_t offset = 0;
  Ints axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t size = launch.out().shape()[axis];
    const int64_t before = std::clamp<int64_t>(pads[axis], 0, size);
    const int64_t skipped = -std::clamp<int64_t>(pads[axis], -shape[axis], 0);
    offset += skipped * strides[axis];
    axes.insert(axes.end(),
                {size, strides[axis], before, std::min(shape[axis] - skipped, size - before)});
  }
  launch.dispatch("pad", {0, 2}, {launch.result()})
      .define("MODE", "MODE_" + launch.attributes.string("mode"))
      .table(offset, axes)
      .elements(sizeBetween(launch.out(), 0));
}

void planRange(Launch& launch) {
  const int64_t count = sizeBetween(launch.out(), 0);
  const int64_t start = launch.in(0).intAt(0);
  const int64_t delta = count > 1 ? launch.in(2).intAt(0) : 0;
  // The last is given so that its size is checked too.
  launch.dispatch("range", {}, {launch.result()})
      .define("CONVERT", text("Cast_int32_", launch.out().dtype()))
      .parameters({start, delta, start + (count - 1) * delta})
      .elements(count);
}

void planKeyedUniform(Launch& launch) {
  launch.dispatch("uniform", {0}, {launch.result()})
      .parameters({sizeBetween(launch.in(), 0)})
      .elements(sizeBetween(launch.out(), 0));
}

bool countsIntegers(const Graph& graph, const Node& node) {
  const DType dtype = graph.value(node.output()).type.dtype;
  return dtype == DType::Int32 || dtype == DType::Int64;
}

}  // namespace

void planCopy(Launch& launch, Slot input, Slot output) {
  const StridedView all = StridedView::whole(launch.in(input).shape());
  copy(launch, input, all, output, all);
}

std::span<const Shaded> movementShaders() {
  static constexpr Shaded kTable[] = {
      {.operators = "Transpose", .plan = planTranspose, .accepts = isMovable},
      {.operators = "Expand", .plan = planExpand, .hostOperands = "shape", .accepts = isMovable},
      {.operators = "Tile", .plan = planTile, .hostOperands = "repeats", .accepts = isMovable},
      {.operators = "Slice",
       .plan = planSlice,
       .hostOperands = "starts ends axes steps",
       .accepts = isMovable},
      {.operators = "Concat", .plan = planConcat, .accepts = isMovable},
      {.operators = "Split", .plan = planSplit, .hostOperands = "split", .accepts = isMovable},
      {.operators = "Pad", .plan = planPad, .hostOperands = "pads axes", .accepts = isMovable},
      {.operators = "Range",
       .plan = planRange,
       .hostOperands = "start limit delta",
       .accepts = countsIntegers},
      {.operators = "heddle.KeyedUniform",
       .plan = planKeyedUniform,
       .hostOperands = "shape",
       .accepts = isMovable},
  };
  return kTable;
}

}  // namespace heddle::webgpu
