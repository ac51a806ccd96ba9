// Gathers and scatters. Each pairs an element of the result, or of the updates, with one of the
// data: view 0 gives the part of its place that no index decides, view 1 its first index, and view
// 2 the axes that the indices run along.
#include <algorithm>
#include <functional>
#include <numeric>

#include "webgpu/families.h"
#include "webgpu/planners/quantization.h"

namespace heddle::webgpu {
namespace {

using ops::StridedView;

struct Picks {
  StridedView data;
  StridedView indices;
  size_t firstAxis;
  size_t depth = 1;
};

/// The product of the dimensions from `first` up to `last`.
int64_t extentOf(const Shape& shape, size_t first, size_t last = kMaxRank) {
  const auto at = [&](size_t axis) {
    return shape.begin() + static_cast<ptrdiff_t>(std::min(axis, shape.size()));
  };
  return std::reduce(at(first), at(last), int64_t{1}, std::multiplies());
}

/// The picked elements are [outer, pick, inner]. Each outer position has `indicesStride` indices of
/// its own, or all share the same.
Picks slicePicks(const Shape& data, size_t first, size_t depth, int64_t count,
                 int64_t indicesStride) {
  const Shape shape{extentOf(data, 0, first), count, extentOf(data, first + depth)};
  return {{shape, {extentOf(data, first), 0, 1}},
          {shape, {indicesStride, static_cast<int64_t>(depth), 0}},
          first,
          depth};
}

Picks picksOf(const Launch& launch, const Shape& data) {
  const Tensor& indices = launch.in(1);
  const std::string& name = launch.node.op->name;
  if (name.ends_with("Elements")) {
    Picks picks{{indices.shape(), contiguousStrides(data)},
                StridedView::whole(indices.shape()),
                launch.axis()};
    picks.data.strides[picks.firstAxis] = 0;
    return picks;
  }
  if (!name.ends_with("ND")) {
    const size_t axis = launch.axis(name == "Gather" ? "axis" : "gather_axis");
    return slicePicks(data, axis, 1, sizeBetween(indices, 0), 0);
  }
  const Attributes& attributes = launch.attributes;
  const auto first =
      attributes.has("batch_dims") ? static_cast<size_t>(attributes.integer("batch_dims")) : 0;
  return slicePicks(data, first, static_cast<size_t>(indices.dim(-1)),
                    sizeBetween(indices, first, indices.rank() - 1), sizeBetween(indices, first));
}

void pick(const Launch& launch, const Shape& data, Dispatch& dispatch) {
  const Picks picks = picksOf(launch, data);
  Ints axes;
  for (size_t axis = picks.firstAxis; axis < picks.firstAxis + picks.depth; ++axis) {
    axes.insert(axes.end(), {data[axis], extentOf(data, axis + 1), 0, 0});
  }
  dispatch.define("WIDEN", text("Cast_", launch.in(1).dtype(), "_int64"))
      .view(picks.data)
      .view(picks.indices)
      .table(0, axes)
      .checksIndices()
      .elements(static_cast<int64_t>(elementCount(picks.data.shape)));
}

void planGather(Launch& launch) {
  pick(launch, launch.in().shape(), launch.dispatch("gather", {0, 1}, {launch.result()}));
}

void planGatherBlocks(Launch& launch) {
  const Tensor& data = launch.in();
  const bool isBytes = data.dtype() == DType::Uint8;
  const int64_t bits = isBytes ? launch.attributes.integer("bits") : 4;
  const int64_t packed = bitsOf(data.dtype()) / bits;
  const int64_t scalesInRow = launch.in(2).dim(-1);
  Shape values = data.shape();
  values.back() *= packed;
  if (extentOf(values, 0) > UINT32_MAX) throw Declined();
  Dispatch& dispatch = launch.dispatch("gather_blocks", {0, 1, 2, 3}, {launch.result()})
                           .define("BITS", text(bits, "u"))
                           .define("PACKED", text(packed, "u"))
                           .define("DEFAULT_ZERO", text(isBytes ? 1 << (bits - 1) : 0));
  describeScaling(dispatch, values, launch.axis("quantize_axis"),
                  launch.attributes.integer("block_size"))
      .parameters({scalesInRow, ceilDiv(scalesInRow, packed) * packed});
  pick(launch, values, dispatch);
}

void planScatter(Launch& launch) {
  planCopy(launch);
  const std::string& reduction = launch.attributes.string("reduction");
  const char* shader = reduction == "none" ? "scatter" : "scatter_reduce";
  pick(
      launch, launch.in().shape(),
      launch.dispatch(shader, {2, 1}, {launch.result()}).define("COMBINE", "combine_" + reduction));
}

void planExpectClass(Launch& launch) {
  launch.dispatch("expect_class", {0}, {launch.result()})
      .parameters({std::max<int64_t>(launch.in(1).intAt(0), 0)})
      .checksIndices()
      .elements(sizeBetween(launch.out(), 0));
}

bool givesFloats(const Graph& graph, const Node& node) {
  const DType dtype = graph.value(node.output()).type.dtype;
  return dtype == DType::Float32 || dtype == DType::Float16;
}

bool canScatter(const Graph& graph, const Node& node) {
  return (node.attributes.string("reduction") == "none" ? isMovable : isFloat32)(graph, node);
}

}  // namespace

std::span<const Shaded> indexingShaders() {
  static constexpr Shaded kTable[] = {
      {.operators = "Gather GatherElements GatherND", .plan = planGather, .accepts = isMovable},
      {.operators = "com.microsoft.GatherBlockQuantized",
       .plan = planGatherBlocks,
       .accepts = givesFloats},
      {.operators = "ScatterElements ScatterND", .plan = planScatter, .accepts = canScatter},
      {.operators = "heddle.ExpectClass",
       .plan = planExpectClass,
       .hostOperands = "count",
       .accepts = isMovable},
  };
  return kTable;
}

}  // namespace heddle::webgpu
