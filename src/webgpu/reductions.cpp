// Operators that reduce lines of elements: reductions, softmax, norms and running sums.
#include <algorithm>

#include "ops/reduction.h"
#include "webgpu/families.h"

namespace heddle::webgpu {
namespace {

using ops::StridedView;

/// View 0 gives where a line starts, and view 1 the places of its elements from there.
Dispatch& alongAxes(Dispatch& dispatch, const Tensor& x, const Ints& axes) {
  StridedView starts = StridedView::whole(x.shape());
  StridedView line = starts;
  bool adjacent = false;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const bool isReduced = std::ranges::count(axes, axis) > 0;
    (isReduced ? starts : line).shape[axis] = 1;
    if (x.shape()[axis] > 1) adjacent = isReduced;
  }
  return dispatch.view(starts).view(line).lanes(static_cast<int64_t>(elementCount(starts.shape)),
                                                static_cast<int64_t>(elementCount(line.shape)),
                                                adjacent);
}

Dispatch& alongAxis(Dispatch& dispatch, const Launch& launch) {
  return alongAxes(dispatch, launch.in(), {static_cast<int64_t>(launch.axis())});
}

void planReduce(Launch& launch) {
  const Ints listed = launch.operands.has(1) ? launch.in(1).toInts() : Ints();
  alongAxes(launch.dispatch("reduce", {0}, {launch.result()}), launch.in(),
            ops::reducedAxes(listed, launch.in().rank(), launch.attributes))
      .define("REDUCTION", launch.node.op->name);
}

void planArgExtreme(Launch& launch) {
  alongAxis(launch.dispatch("arg_extreme", {0}, {launch.result()}), launch)
      .flag("LARGEST", launch.node.is("ArgMax"))
      .flag("LAST", launch.attributes.flag("select_last_index"));
}

void planSoftmax(Launch& launch) {
  alongAxis(launch.dispatch("softmax", {0}, {launch.result()}), launch)
      .flag("LOGARITHM", launch.node.is("LogSoftmax"));
}

void planNormalization(Launch& launch) {
  const Tensor& x = launch.in();
  const int64_t length = sizeBetween(x, launch.axis());
  const auto isLine = [&](size_t input) {
    if (!launch.operands.has(input)) return true;
    const Tensor& factors = launch.in(input);
    const size_t outerAxes = factors.rank() - std::min(factors.rank(), x.rank() - launch.axis());
    return sizeBetween(factors, 0) == length && sizeBetween(factors, 0, outerAxes) == 1;
  };
  const bool isBroadcast = !isLine(1) || !isLine(2);
  const bool inQuads = length % 4 == 0;
  Dispatch& dispatch =
      launch.dispatch("normalize", {0, 1, 2}, {launch.result(), launch.result(1), launch.result(2)})
          .flag("CENTERED", launch.node.is("LayerNormalization"))
          .flag("BROADCAST", isBroadcast)
          .readsQuads(0, inQuads)
          .writesQuads(0, inQuads)
          .parameters({length})
          .parameter({launch.attributes.real("epsilon")})
          .lanes(sizeBetween(x, 0, launch.axis()), ceilDiv(length, 4), true, 1);
  for (size_t input = 1; input <= 2 && launch.operands.has(input); ++input) {
    dispatch.readsQuads(input, inQuads && !isBroadcast)
        .view(ops::broadcastView(launch.in(input).shape(), x.shape()));
  }
}

void planCumulative(Launch& launch) {
  const Tensor& x = launch.in();
  const size_t axis = normalizeAxis(launch.in(1).intAt(0), x.rank());
  const bool sums = launch.node.is("CumSum");
  launch.dispatch("cumulate", {0}, {launch.result()})
      .define("REDUCTION", sums ? "ReduceSum" : "ReduceProd")
      .flag("EXCLUSIVE", launch.attributes.flag("exclusive"))
      .flag("REVERSE", launch.attributes.flag("reverse"))
      .parameters({x.shape()[axis], sizeBetween(x, axis + 1)})
      .elements(sizeBetween(x, 0) / x.shape()[axis]);
}

bool hasOnlyFloat32(const Graph& graph, const Node& node) {
  const auto isSo = [&](ValueId id) {
    return id == kNoValue || computedDtype(graph, node, id) == DType::Float32;
  };
  return std::ranges::all_of(node.inputs, isSo) && std::ranges::all_of(node.outputs, isSo);
}

}  // namespace

std::span<const Shaded> reductionShaders() {
  static constexpr Shaded kTable[] = {
      {"ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd", planReduce, 0b10},
      {"ArgMax ArgMin", planArgExtreme, 0, readsFloat32},
      {"Softmax LogSoftmax", planSoftmax},
      {"LayerNormalization RMSNormalization", planNormalization, 0, hasOnlyFloat32},
      {"CumSum CumProd", planCumulative, 0b10}};
  return kTable;
}

}  // namespace heddle::webgpu
