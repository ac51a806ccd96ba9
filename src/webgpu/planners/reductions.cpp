// Operators that reduce lines of elements: reductions, softmax, norms and running sums.
#include <algorithm>

#include "ops/math/reduction.h"
#include "webgpu/families.h"
#include "webgpu/planners/lines.h"

namespace heddle::webgpu {
namespace {

/// The dtype in which a shader computes with the first operand.
DType arithmeticOf(const Launch& launch) {
  return isFloat(launch.in().dtype()) ? DType::Float32 : launch.in().dtype();
}

Lines linesAlongAxis(const Launch& launch) {
  return {launch.in().shape(), {static_cast<int64_t>(launch.axis())}};
}

void planReduce(Launch& launch) {
  const Ints listed = launch.operands.has(1) ? launch.in(1).toInts() : Ints();
  const Lines lines(launch.in().shape(),
                    ops::reducedAxes(listed, launch.in().rank(), launch.attributes));
  const DType dtype = arithmeticOf(launch);
  const auto add = [&](Slot from, Slot to) -> Dispatch& {
    if (isFloat(dtype)) {
      return launch.dispatch("reduce", {from}, {to}).define("REDUCTION", launch.node.op->name);
    }
    return launch.dispatch("sum_integers", {from}, {to})
        .define("WIDEN", text("Cast_", dtype, "_int64"))
        .define("NARROW", text("Cast_int64_", dtype));
  };
  const int64_t parts = lines.usefulParts();
  if (parts == 1) {
    lines.cut(add(0, launch.result()), 1).parameters({lines.length});
    return;
  }
  const Shape shape{parts, lines.count};
  const Slot partial = launch.temporary(shape, dtype);
  lines.cut(add(0, partial), parts).parameters({1});
  Lines(shape, {0}).cut(add(partial, launch.result()), 1).parameters({lines.length});
}

void planArgExtreme(Launch& launch) {
  const auto add = [&](Slot candidates, Slot to) -> Dispatch& {
    return launch.dispatch("arg_extreme", {0, candidates}, {to})
        .flag("LARGEST", launch.node.is("ArgMax"))
        .flag("LAST", launch.attributes.flag("select_last_index"));
  };
  Lines lines = linesAlongAxis(launch);
  Slot candidates = Launch::kAbsent;
  if (const int64_t parts = lines.usefulParts(); parts > 1) {
    candidates = launch.temporary({parts, lines.count}, DType::Int64);
    lines.cut(add(Launch::kAbsent, candidates), parts);
    lines.length = parts;
  }
  lines.cut(add(candidates, launch.result()), 1);
}

void planSoftmax(Launch& launch) {
  const auto add = [&](Slot summaries, Slot to) -> Dispatch& {
    return launch.dispatch("softmax", {0, summaries}, {to})
        .flag("LOGARITHM", launch.node.is("LogSoftmax"))
        .flag("SUMMARIZES", to != launch.result());
  };
  const Lines lines = linesAlongAxis(launch);
  const int64_t parts = lines.usefulParts();
  Slot summaries = Launch::kAbsent;
  if (parts > 1) {
    summaries = launch.temporary({parts, lines.count, 2});
    lines.cut(add(Launch::kAbsent, summaries), parts);
  }
  lines.cut(add(summaries, launch.result()), parts);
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
  constexpr int64_t kLeastStretch = 16;
  const Tensor& x = launch.in();
  const size_t axis = normalizeAxis(launch.in(1).intAt(0), x.rank());
  const bool sums = launch.node.is("CumSum");
  const int64_t length = x.shape()[axis];
  const int64_t stride = sizeBetween(x, axis + 1);
  // A product has one lane, since that of a stretch may overflow where the running one does not.
  launch.dispatch("cumulate", {0}, {launch.result()})
      .define("COMBINE", text(sums ? "Add_" : "Mul_", arithmeticOf(launch)))
      .define("NEUTRAL", sums ? 0 : 1)
      .flag("EXCLUSIVE", launch.attributes.flag("exclusive"))
      .flag("REVERSE", launch.attributes.flag("reverse"))
      .parameters({length, stride})
      .lanes(sizeBetween(x, 0) / length, sums ? length : 1, stride == 1, kLeastStretch);
}

/// Decoders sum their masks, which are integers, to find lengths and positions.
bool isSummable(const Graph& graph, const Node& node) {
  const DType dtype = computedDtype(graph, node, node.input(0));
  return dtype == DType::Float32 || dtype == DType::Int32 || dtype == DType::Int64;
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
      {.operators = "ReduceSum", .plan = planReduce, .hostOperands = "axes", .accepts = isSummable},
      {.operators = "ReduceMean ReduceMax ReduceMin ReduceProd",
       .plan = planReduce,
       .hostOperands = "axes"},
      {.operators = "ArgMax ArgMin", .plan = planArgExtreme, .accepts = readsFloat32},
      {.operators = "Softmax LogSoftmax", .plan = planSoftmax},
      {.operators = "LayerNormalization RMSNormalization",
       .plan = planNormalization,
       .accepts = hasOnlyFloat32},
      {.operators = "CumSum",
       .plan = planCumulative,
       .hostOperands = "axis",
       .accepts = isSummable},
      {.operators = "CumProd", .plan = planCumulative, .hostOperands = "axis"},
  };
  return kTable;
}

}  // namespace heddle::webgpu
