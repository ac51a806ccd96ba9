#include "cpu/lower/recurrent.h"

#include <algorithm>

#include "graph/expressions.h"
#include "ops/nn/recurrent.h"
#include "passes/core/rewriter.h"

namespace heddle::cpu {
namespace {

using Cell = Recurrence::Cell;
using ops::RecurrentOperand;

void recurrenceShape(ShapeCall& call) {
  const Dim& directions = call.dim(Recurrence::kWeights, 0);
  const Dim& hidden = call.dim(Recurrence::kWeights, 2);
  const Dim& batch = call.dim(Recurrence::kProjected, 1);
  const Dims state{directions, batch, hidden};
  ops::expectLengthsAndStates(call, Recurrence::kLengths, batch, state);
  call.setShape({call.dim(Recurrence::kProjected, 0), directions, batch, hidden});
  call.setShape(state, 1);
  call.setShape(state, 2);
}

Cell cellOf(const Node& node) {
  if (!node.is("GRU")) return node.is("LSTM") ? Cell::Memory : Cell::Simple;
  return node.attributes.flag("linear_before_reset") ? Cell::GatedResetAfterProduct : Cell::Gated;
}

Values lowerRecurrence(Rewriter& rewriter, const Node& node) {
  static const OpRef kOp =
      makeOp({.name = std::string(Recurrence::kName),
              .signature = "projected:F, R:F, B?:F, sequence_lens?:index, initial_h?:F, "
                           "initial_c?:F -> Y?:F, Y_h?:F, Y_c?:F",
              .attributes = "cell:int, reverse:int",
              .shape = recurrenceShape});
  const auto input = [&](size_t index) { return rewriter[node.input(index)]; };
  const bool batchFirst = node.attributes.flag("layout");
  const auto swapBatch = [&](Value x) { return x && batchFirst ? transpose(x, {1, 0, 2}) : x; };
  const Cell cell = cellOf(node);
  const Value w = input(RecurrentOperand::kW);
  const Value r = input(RecurrentOperand::kR);
  const int64_t width = r.dim(1).value();
  const int64_t columns = r.dim(0).value() * width;

  Value projected = matmul(swapBatch(input(RecurrentOperand::kX)),
                           transpose(reshape(w, {columns, w.dim(2).value()}), {1, 0}));
  Value candidateBias;
  if (const Value biases = input(RecurrentOperand::kBias)) {
    Value stateBias = slice(biases, 1, width, 2 * width);
    if (cell == Cell::GatedResetAfterProduct) {
      const int64_t hidden = r.dim(2).value();
      candidateBias = slice(stateBias, 1, 2 * hidden, width);
      const Value zeros = full(w.builder(), {r.dim(0).value(), hidden}, DType::Float32, 0);
      stateBias = concat({slice(stateBias, 1, 0, 2 * hidden), zeros}, 1);
    }
    projected = projected + reshape(slice(biases, 1, 0, width) + stateBias, {columns});
  }

  const int64_t reverse = node.attributes.string("direction") == "reverse";
  Values results = rewriter.builder().add(
      kOp,
      {projected, r, candidateBias, input(RecurrentOperand::kLengths),
       swapBatch(input(RecurrentOperand::kInitialStates)),
       swapBatch(input(RecurrentOperand::kInitialStates + 1))},
      {{"cell", static_cast<int64_t>(cell)}, {"reverse", reverse}}, node.outputs.size());
  for (size_t i = 0; batchFirst && i < results.size(); ++i) {
    results[i] = i == 0 ? transpose(results[i], {2, 0, 1, 3}) : swapBatch(results[i]);
  }
  return results;
}

}  // namespace

bool hasRecurrenceKernel(const Graph& graph, const Node& node) {
  if (!node.is("RNN") && !node.is("GRU") && !node.is("LSTM")) return false;
  if (!ops::hasUsualCell(node)) return false;
  using enum RecurrentOperand;
  return std::ranges::all_of(std::array{kW, kR, kBias}, [&](size_t operand) {
    if (node.input(operand) == kNoValue) return true;
    const ValueType& type = graph.value(node.input(operand)).type;
    return type.dtype == DType::Float32 && toInts(type.shape.value());
  });
}

Graph lowerRecurrent(Graph graph) {
  return rewriteWhere(std::move(graph), hasRecurrenceKernel, lowerRecurrence);
}

}  // namespace heddle::cpu
