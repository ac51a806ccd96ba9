// The steps of RNN, GRU and LSTM. A chain is some sequences in one direction, and no chain waits
// for another. A tile is a few steps of a chain, and each phase moves all chains on by so many. A
// lone chain with large weights is cut by its units instead, and then moves one step in a phase.
#include <algorithm>

#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/lower/recurrent.h"
#include "cpu/matmul/blocking.h"
#include "cpu/matmul/packing.h"
#include "cpu/micro/cells.h"
#include "cpu/micro/gemm.h"
#include "cpu/micro/unary.h"

namespace heddle::cpu {
namespace {

using Cell = Recurrence::Cell;

class RecurrenceKernel final : public TiledKernel {
 public:
  explicit RecurrenceKernel(KernelRequest& request)
      : cell_(static_cast<Cell>(request.attributes.integer("cell"))),
        reverse_(request.attributes.flag("reverse")),
        gates_(cell_ == Cell::Simple ? 1 : (cell_ == Cell::Memory ? 4 : 3)),
        constant_(request.constant(Recurrence::kWeights) != nullptr) {
    if (!constant_) return;
    packed_ = request.pack(Recurrence::kWeights, "gate panels",
                           [&](const Tensor& weights) { return pack(weights); });
  }

 private:
  /// The multiply-adds of a tile: about a millisecond, so that a run can be cancelled.
  static constexpr uint64_t kTileWork = uint64_t{1} << 25;
  /// The weights of a part of a lone chain, which stay in the cache of the thread that has it.
  static constexpr size_t kPartWeights = size_t{1} << 15;
  /// The weights of one call of gemm, a small share of the second-level cache.
  static constexpr size_t kPieceWeights = size_t{1} << 14;
  static constexpr size_t kMostSequences = 24;

  /// Each direction has these states, as [batch, stride_]. The hidden one alternates.
  enum State : uint8_t { kEvenHidden, kOddHidden, kMemory, kStates };

  /// What a tile works on.
  struct Share {
    size_t direction;
    size_t sequence;
    size_t sequences;
    size_t unit;
    size_t units;
  };

  /// Panels for each gate of each direction.
  Tensor pack(const Tensor& weights) const {
    const auto hidden = static_cast<size_t>(weights.dim(2));
    const size_t matrices = static_cast<size_t>(weights.dim(0)) * gates_;
    const size_t stride = roundUp(hidden, kPanelWidth);
    Tensor packed = Tensor::allocate(DType::Float32, shapeOfSizes({matrices, stride, hidden}));
    for (size_t i = 0; i < matrices; ++i) {
      packPanels({weights.data<float>() + i * hidden * hidden, 1, hidden}, hidden, hidden,
                 packed.data<float>() + i * stride * hidden);
    }
    return packed;
  }

  Work prepare(const Operands& operands) override {
    const Shape& y = operands.out().shape();
    steps_ = static_cast<size_t>(y[0]);
    directions_ = static_cast<size_t>(y[1]);
    batch_ = static_cast<size_t>(y[2]);
    hidden_ = static_cast<size_t>(y[3]);
    stride_ = roundUp(hidden_, kPanelWidth);
    sequences_ =
        Cut(batch_, std::min(kMostSequences, roundUp(batch_, 2) / 2 * directions_), gemmTileRows());
    const size_t chains = directions_ * sequences_.blocks();
    // The candidate of a plain GRU reads the reset gates of all units.
    const bool whole = chains > 1 || cell_ == Cell::Gated;
    units_ = Cut(hidden_, whole ? SIZE_MAX / 2 : kPartWeights / gates_ / hidden_,
                 kPanelsAtOnce * kPanelWidth);
    // Reading a weight takes as long as a few multiply-adds.
    const uint64_t stepCost =
        uint64_t{sequences_.blockLength() + 1} * gates_ * units_.blockLength() * (hidden_ + 16);
    stepsAtOnce_ = units_.blocks() > 1 ? 1 : static_cast<size_t>(kTileWork / stepCost) + 1;
    work_ = {.tiles = chains * units_.blocks(),
             .tileCost = stepCost * std::min(stepsAtOnce_, steps_),
             .scratchBytes = checkedProduct({sequences_.blockLength(), rowStride(), sizeof(float)}),
             .sharedBytes = checkedProduct({directions_, kStates, batch_, stride_, sizeof(float)})};
    return work_;
  }

  /// The scratch has a row of gates for each sequence.
  size_t rowStride() const { return gates_ * stride_; }

  float* state(size_t direction, size_t which, size_t sequence) const {
    return reinterpret_cast<float*>(shared()) +
           ((direction * kStates + which) * batch_ + sequence) * stride_;
  }

  void beforeTiles(const Operands& operands) override {
    if (!constant_) packed_ = pack(operands.in(Recurrence::kWeights));
    lengths_.assign(batch_, steps_);
    for (size_t i = 0; i < batch_ && operands.has(Recurrence::kLengths); ++i) {
      const int64_t length = operands.in(Recurrence::kLengths).intAt(i);
      if (length < 0 || length > static_cast<int64_t>(steps_)) {
        fail(ErrorCode::InvalidArgument, "the length ", length,
             " is out of range for sequences of ", steps_, " steps");
      }
      lengths_[i] = static_cast<size_t>(length);
    }
    std::fill_n(shared(), work_.sharedBytes, std::byte{0});
    for (size_t i = 0; i < 2; ++i) {
      if (!operands.has(Recurrence::kInitialStates + i)) continue;
      const float* initial = operands.in(Recurrence::kInitialStates + i).data<float>();
      for (size_t row = 0; row < directions_ * batch_; ++row) {
        // As in ONNX Runtime, a sequence of length 0 ends in zeros.
        if (operands.has(Recurrence::kLengths) && lengths_[row % batch_] == 0) continue;
        std::copy_n(initial + row * hidden_, hidden_,
                    state(row / batch_, i == 0 ? kEvenHidden : kMemory, row % batch_));
      }
    }
  }

  std::optional<Work> nextPhase(const Operands& operands) override {
    if (phase() * stepsAtOnce_ < steps_) return work_;
    for (size_t i = 1; i < operands.outputCount(); ++i) {
      for (size_t row = 0; row < directions_ * batch_; ++row) {
        std::copy_n(state(row / batch_, i == 1 ? steps_ % 2 : size_t{kMemory}, row % batch_),
                    hidden_, operands.out(i).data<float>() + row * hidden_);
      }
    }
    return std::nullopt;
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    // The padding of the gates takes part in the arithmetic, where a subnormal would be slow.
    if (stride_ != hidden_) std::fill_n(scratch, work_.scratchBytes, std::byte{0});
    const size_t start = phase() * stepsAtOnce_;
    for (size_t tile = first; tile < last; ++tile) {
      const size_t part = tile % units_.blocks();
      const size_t block = tile / units_.blocks() % sequences_.blocks();
      const Share share{tile / units_.blocks() / sequences_.blocks(), sequences_.first(block),
                        sequences_.lengthOf(block), units_.first(part), units_.lengthOf(part)};
      for (size_t step = start; step < std::min(start + stepsAtOnce_, steps_); ++step) {
        advance(operands, share, step, reinterpret_cast<float*>(scratch));
      }
    }
  }

  void advance(const Operands& operands, const Share& share, size_t step, float* gates) const {
    const size_t time = reverse_ || share.direction == 1 ? steps_ - 1 - step : step;
    const size_t inputStride = directions_ * gates_ * hidden_;
    const float* inputs = operands.in().data<float>() +
                          (time * batch_ + share.sequence) * inputStride +
                          share.direction * gates_ * hidden_ + share.unit;
    const float* last = state(share.direction, step % 2, share.sequence);
    const Cut pieces(share.units, kPieceWeights / hidden_, kPanelsAtOnce * kPanelWidth);
    // The gates from `firstGate` up to `lastGate`. Every other step goes backwards, and so starts
    // with the weights that are still in cache.
    const auto multiply = [&](size_t firstGate, size_t lastGate, const float* rows, size_t stride) {
      const size_t count = (lastGate - firstGate) * pieces.blocks();
      for (size_t i = 0; i < count; ++i) {
        const size_t index = step % 2 == 0 ? i : count - 1 - i;
        const size_t gate = firstGate + index / pieces.blocks();
        const size_t piece = index % pieces.blocks();
        Destination to{.result = gates + gate * stride_, .resultStride = rowStride()};
        if (cell_ != Cell::GatedResetAfterProduct || gate < 2) {
          to.residual = inputs + gate * hidden_;
          to.residualStride = inputStride;
        } else if (operands.has(Recurrence::kCandidateBias)) {
          to.bias = operands.in(Recurrence::kCandidateBias).data<float>() +
                    share.direction * hidden_ + share.unit;
        }
        const size_t column =
            (share.direction * gates_ + gate) * stride_ + share.unit + pieces.first(piece);
        const Panels weights{packed_.data<float>() + column * hidden_, hidden_ * kPanelWidth,
                             pieces.lengthOf(piece)};
        gemm(share.sequences, hidden_, rows, stride, weights, to.from(0, pieces.first(piece)));
      }
    };
    const auto cellStep = [&](size_t row) {
      return CellStep{gates + row * rowStride(), stride_, last + row * stride_ + share.unit,
                      state(share.direction, 1 - step % 2, share.sequence + row) + share.unit,
                      share.units};
    };

    multiply(0, cell_ == Cell::Gated ? 2 : gates_, last, stride_);
    if (cell_ == Cell::Gated) {
      for (size_t row = 0; row < share.sequences; ++row) {
        applyResetGate(cellStep(row), last + row * stride_);
      }
      multiply(2, 3, gates + stride_, rowStride());
    }

    for (size_t row = 0; row < share.sequences; ++row) {
      const size_t sequence = share.sequence + row;
      const CellStep cell = cellStep(row);
      float* y = operands.out().data<float>() + share.unit +
                 ((time * directions_ + share.direction) * batch_ + sequence) * hidden_;
      if (time < lengths_[sequence]) {
        activate(cell, inputs + row * inputStride,
                 state(share.direction, kMemory, sequence) + share.unit);
        std::copy_n(cell.hidden, share.units, y);
      } else {
        std::copy_n(cell.lastHidden, share.units, cell.hidden);
        std::fill_n(y, share.units, 0.0F);
      }
    }
  }

  void activate(const CellStep& step, const float* inputs, float* memory) const {
    if (cell_ == Cell::Simple) return tanhF32(step.gates, step.hidden, step.units);
    if (cell_ == Cell::Memory) return lstmStep(step, memory);
    if (cell_ == Cell::GatedResetAfterProduct) {
      float* candidate = step.gates + 2 * stride_;
      applyResetGate(step, candidate);
      for (size_t i = 0; i < step.units; ++i) {
        candidate[i] = inputs[2 * hidden_ + i] + step.gates[stride_ + i];
      }
    }
    gruStep(step);
  }

  Cell cell_;
  bool reverse_;
  size_t gates_;
  bool constant_;
  Tensor packed_;

  size_t steps_ = 0;
  size_t directions_ = 0;
  size_t batch_ = 0;
  size_t hidden_ = 0;
  /// The hidden size, padded.
  size_t stride_ = 0;
  Cut sequences_;
  Cut units_;
  size_t stepsAtOnce_ = 0;
  Work work_;
  std::vector<size_t> lengths_;
};

}  // namespace

void addRecurrentKernels(KernelTable& table) {
  table.add(Recurrence::kName, create<RecurrenceKernel>);
  for (const char* op : {"RNN", "GRU", "LSTM"}) table.add(op, kLowered, hasRecurrenceKernel);
}

}  // namespace heddle::cpu
