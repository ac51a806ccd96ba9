// The steps of RNN, GRU and LSTM, as the CPU lowers them. Each step is one dispatch for all
// directions and sequences. A GRU that resets its state before the product takes two.
#include "cpu/lower/recurrent.h"

#include <tuple>

#include "webgpu/families.h"

namespace heddle::webgpu {
namespace {

using cpu::Recurrence;

/// A thread reads each weight once for this many sequences, if the batch has them.
constexpr int64_t kSequencesAtOnce = 4;

Slot lengthsOf(Launch& launch) {
  if (!launch.operands.has(Recurrence::kLengths)) return Launch::kAbsent;
  const Tensor& given = launch.in(Recurrence::kLengths);
  const Ints lengths = given.toInts();
  for (const int64_t length : lengths) {
    if (length < 0 || length > launch.out().dim(0)) throw Declined();
  }
  return launch.table(Tensor::fromInts(DType::Uint32, given.shape(), lengths));
}

void planRecurrence(Launch& launch) {
  const Shape& y = launch.out().shape();
  if (launch.out().size() == 0) throw Declined();
  const auto [steps, directions, batch, hidden] = std::tuple(y[0], y[1], y[2], y[3]);
  const int64_t cell = launch.attributes.integer("cell");
  const int64_t gates = launch.in(Recurrence::kWeights).dim(1) / hidden;
  const int64_t size = directions * batch * hidden;
  const Slot lengths = lengthsOf(launch);
  const Slot states = launch.temporary({4, size});
  launch
      .dispatch("recurrent_start",
                {Recurrence::kInitialStates, Recurrence::kInitialStates + 1, lengths}, {states})
      .parameters({size, batch, hidden})
      .elements(size);

  const int64_t sequences = batch < kSequencesAtOnce ? 1 : kSequencesAtOnce;
  const int64_t rounds = cell == static_cast<int64_t>(Recurrence::Cell::Gated) ? 2 * steps : steps;
  launch
      .dispatch("recurrent",
                {Recurrence::kProjected, Recurrence::kWeights, Recurrence::kCandidateBias, lengths},
                {launch.result(), launch.result(1), launch.result(2), states})
      .define("CELL", cell)
      .define("GATES", gates)
      .define("SEQUENCES", sequences)
      .parameters({steps, directions, batch, hidden, launch.attributes.integer("reverse")})
      .lanes(directions * ceilDiv(batch, sequences) * hidden, hidden, true)
      .multiplyAdds(static_cast<double>(size) * static_cast<double>(gates * hidden))
      .repeat(rounds);
}

}  // namespace

std::span<const Shaded> recurrentShaders() {
  static constexpr Shaded kTable[] = {
      {.operators = Recurrence::kName, .plan = planRecurrence, .hostOperands = "sequence_lens"},
  };
  return kTable;
}

}  // namespace heddle::webgpu
