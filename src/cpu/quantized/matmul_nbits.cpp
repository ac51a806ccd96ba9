// Few rows, or any number where the model allows int8 activations, are first written as digits.
// Many rows share the cost of making a block of weights float32 in scratch.
#include "cpu/quantized/matmul_nbits.h"

#include <algorithm>

#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/matmul/blocking.h"
#include "cpu/micro/block_gemm.h"
#include "cpu/quantized/expert_runs.h"
#include "cpu/quantized/nbits_packing.h"

namespace heddle::cpu {
namespace {

using enum NBits::Input;

Rounding roundingFor(const KernelRequest& request) {
  constexpr int64_t kInt8Level = 4;
  if (request.target.backend->roundsActivations()) return Rounding::OneByte;
  return request.attributes.integer("accuracy_level") == kInt8Level ? Rounding::OneDigit
                                                                    : Rounding::None;
}

class PackedNBitsKernel final : public TiledKernel {
 public:
  explicit PackedNBitsKernel(KernelRequest& request) : rounding_(roundingFor(request)) {
    const auto size = [&](const char* name) {
      return checkedSize(request.attributes.integer(name));
    };
    const size_t bits = weights_.bits = size("bits");
    weights_.columns = size("N");
    if (request.has(ops::kExpertOfRow)) experts_ = checkedSize(request.constant(B)->shape()[0]);
    // The experts' panels follow each other.
    const size_t columns = experts_ * weights_.columns;
    weights_.depth = size("K");
    weights_.blockSize = size("block_size");
    weights_.blocks = (weights_.depth - 1) / weights_.blockSize + 1;
    kernels_ = &digitKernels(bits, rounding_);
    words_ = packQuantizedPanels(request, columns, weights_);
  }

 private:
  /// Up to so many rows for each expert, all their digits cost less than float32 weights would.
  static constexpr size_t kMostRowsAsDigits = 8;
  /// The rows that share the cost of dequantising, and those whose digits stay in cache.
  static constexpr size_t kRowsPerDequantizing = 240;
  static constexpr size_t kRowsOfDigits = 48;
  /// The weights of a tile of digits.
  static constexpr size_t kTileWeights = size_t{1} << 15;
  /// From so many weights on, reading them in two streams repays the slow start of each.
  static constexpr size_t kLongStream = size_t{3} << 19;
  /// Before each row's digits stands whether it has any.
  static constexpr size_t kFlagBytes = 4;

  size_t panelStride() const { return roundUp(weights_.depth, 16) * kPanelWidth; }
  size_t rowBytes() const { return kFlagBytes + kernels_->bytesFor(weights_); }

  Work prepare(const Operands& operands) override {
    const size_t rows = operands.out().size() / weights_.columns;
    const size_t panels = panelsFor(weights_.columns);
    asDigits_ = rounding_ != Rounding::None || rows <= kMostRowsAsDigits * experts_;
    blocks_ = ProductBlocks(rows, weights_.depth, panels, kRowsPerDequantizing);
    if (!asDigits_) return products();
    blocks_.rows = Cut(rows, kRowsOfDigits, kernels_->rowsAtOnce);
    blocks_.panels = Cut(panels, kTileWeights / panelStride());
    blocks_.tileCost =
        uint64_t{blocks_.rows.blockLength()} * blocks_.panels.blockLength() * panelStride();
    return {.tiles = rows,
            .tileCost = uint64_t{8} * weights_.depth,
            .sharedBytes = checkedProduct({rows, rowBytes()})};
  }

  Work products() const {
    return {.tiles = blocks_.tiles(),
            .tileCost = blocks_.tileCost,
            .scratchBytes =
                checkedProduct({blocks_.panels.blockLength(), panelStride(), sizeof(float)})};
  }

  std::optional<Work> nextPhase(const Operands& /*operands*/) override {
    return asDigits_ && phase() == 1 ? std::optional(products()) : std::nullopt;
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    const float* a = operands.in(A).data<float>();
    const size_t depth = weights_.depth;
    if (asDigits_ && phase() == 0) {
      for (size_t row = first; row < last; ++row) {
        std::byte* to = shared() + row * rowBytes();
        *to = std::byte{kernels_->toDigits(a + row * depth, weights_, to + kFlagBytes)};
      }
      return;
    }
    auto* panels = reinterpret_cast<float*>(scratch);
    const size_t tileColumns = blocks_.panels.blockLength() * kPanelWidth;
    const auto weightsOf = [&](const ExpertRun& run, size_t column, size_t tiles) {
      return weights_.from((run.expert * weights_.columns + column) / kPanelWidth,
                           std::min(tiles * tileColumns, weights_.columns - column));
    };
    const auto destinationOf = [&](const ExpertRun& run, size_t column) {
      const size_t skipped = run.expert * weights_.columns;
      const Destination y = {
          operands.out().data<float>(), weights_.columns,
          operands.has(Bias) ? operands.in(Bias).data<float>() + skipped : nullptr};
      return y.from(run.row, column);
    };
    const auto triesDigits = [&](const ExpertRun& run, size_t column, size_t tiles) {
      return asDigits_ && multiplyDigits(shared() + run.row * rowBytes(), run.rows(),
                                         weightsOf(run, column, tiles), destinationOf(run, column));
    };
    // A lone row reads each weight once, so it takes all its tiles together, as long streams.
    if (operands.out().size() == weights_.columns &&
        triesDigits(ExpertRun(operands, 0, 1), first * tileColumns, last - first)) {
      return;
    }

    const uint32_t* inScratch = nullptr;
    const auto multiply = [&](const ExpertRun& run, size_t column) {
      if (triesDigits(run, column, 1)) return;
      const QuantizedPanels block = weightsOf(run, column, 1);
      for (size_t i = 0; inScratch != block.words && i < panelsFor(block.columns); ++i) {
        dequantizePanel(block.from(i, kPanelWidth), panels + i * panelStride());
      }
      inScratch = block.words;
      gemm(run.rows(), depth, a + run.row * depth, depth, {panels, panelStride(), block.columns},
           destinationOf(run, column));
    };
    for (size_t tile = first; tile < last; ++tile) {
      size_t row = blocks_.rows.first(blocks_.rowBlock(tile));
      const size_t end = row + blocks_.rows.lengthOf(blocks_.rowBlock(tile));
      while (row < end) {
        const ExpertRun run(operands, row, end);
        multiply(run, blocks_.panelBlock(tile) * tileColumns);
        row = run.end;
      }
    }
  }

  /// Does nothing, and returns false, if a row has no digits.
  bool multiplyDigits(const std::byte* digits, size_t rows, const QuantizedPanels& block,
                      const Destination& to) const {
    const size_t stride = rowBytes();
    for (size_t row = 0; row < rows; ++row) {
      if (digits[row * stride] == std::byte{0}) return false;
    }
    const bool isLong = uint64_t{block.columns} * block.depth >= kLongStream;
    const DigitKernels::Product oneRow = isLong ? kernels_->oneRowInStreams : kernels_->oneRow;
    for (size_t row = 0; row < rows;) {
      const bool several = rows - row >= kernels_->rowsAtOnce;
      (several ? kernels_->severalRows : oneRow)(digits + row * stride + kFlagBytes, stride, block,
                                                 to.from(row, 0));
      row += several ? kernels_->rowsAtOnce : 1;
    }
    return true;
  }

  Rounding rounding_;
  size_t experts_ = 1;
  const DigitKernels* kernels_;
  Tensor words_;
  QuantizedPanels weights_;
  ProductBlocks blocks_;
  bool asDigits_ = false;
};

bool hasPackableWeights(const Graph& graph, const Node& node) {
  const auto isConstant = [&](NBits::Input input, DType dtype) {
    return graph.value(node.input(input)).constant.dtype() == dtype;
  };
  const bool fillsPanels = node.attributes.integer("N") % int64_t{kPanelWidth} == 0;
  if (node.is(ops::kExpertProduct) && !fillsPanels) return false;
  return takesFloat32(graph, node) && node.attributes.integer("bits") >= 4 &&
         node.attributes.integer("K") > 0 && node.attributes.integer("N") > 0 &&
         isConstant(B, DType::Uint8) && isConstant(Scales, DType::Float32) &&
         (node.input(ZeroPoints) == kNoValue || isConstant(ZeroPoints, DType::Uint8)) &&
         node.input(BlockOf) == kNoValue;
}

}  // namespace

void addPackedNBitsKernel(KernelTable& table) {
  table.add("com.microsoft.MatMulNBits", create<PackedNBitsKernel>, hasPackableWeights);
  table.add(ops::kExpertProduct, create<PackedNBitsKernel>, hasPackableWeights);
}

}  // namespace heddle::cpu
