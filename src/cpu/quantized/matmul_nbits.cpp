// Few rows, or any number where the model allows int8 activations, are first written as digits.
// Many rows share the cost of making a block of weights float32 in scratch.
#include "cpu/quantized/matmul_nbits.h"

#include <algorithm>
#include <cstring>

#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/matmul/blocking.h"
#include "cpu/micro/block_gemm.h"
#include "cpu/quantized/expert_runs.h"

namespace heddle::cpu {
namespace {

enum Input : uint8_t { A, B, Scales, ZeroPoints, BlockOf, Bias };

/// Panels of `steps` elements for each of `columns`, where `element(column, step)` gives them.
template <class T, class Element>
Tensor interleave(size_t columns, size_t steps, Element element) {
  Tensor panels =
      Tensor::zeros(kDTypeOf<T>, shapeOfSizes({panelsFor(columns), steps, kPanelWidth}));
  for (size_t column = 0; column < columns; ++column) {
    T* to = panels.data<T>() + column / kPanelWidth * kPanelWidth * steps + column % kPanelWidth;
    for (size_t step = 0; step < steps; ++step) to[step * kPanelWidth] = element(column, step);
  }
  return panels;
}

class PackedNBitsKernel final : public TiledKernel {
 public:
  explicit PackedNBitsKernel(KernelRequest& request)
      : oneDigit_(request.attributes.integer("accuracy_level") == kInt8Level) {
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
    const size_t blocks = weights_.blocks = (weights_.depth - 1) / weights_.blockSize + 1;
    kernels_ = &digitKernels(bits, oneDigit_);

    const std::string layout = text("quantized panels ", columns, " ", bits, " ", blocks);
    const auto packWords = [&](const Tensor& rows) {
      const size_t steps = rows.bytes() / columns / sizeof(uint32_t);
      return interleave<uint32_t>(columns, steps, [&](size_t column, size_t step) {
        uint32_t word = 0;
        std::memcpy(&word, rows.data() + (column * steps + step) * sizeof word, sizeof word);
        return word;
      });
    };
    weights_.words = (words_ = request.pack(B, layout, packWords)).data<uint32_t>();
    weights_.scales = (scales_ = request.pack(Scales, layout, packWords)).data<float>();
    if (!request.has(ZeroPoints)) return;
    zeroPoints_ = request.pack(ZeroPoints, layout + " zeros", [&](const Tensor& rows) {
      return interleave<uint8_t>(columns, blocks, [&](size_t column, size_t block) {
        const uint8_t byte =
            rows.data<uint8_t>()[column * (rows.size() / columns) + block * bits / 8];
        return static_cast<uint8_t>(byte >> block * bits % 8 & ((1 << bits) - 1));
      });
    });
    weights_.zeroPoints = zeroPoints_.data<uint8_t>();
  }

 private:
  static constexpr int64_t kInt8Level = 4;
  /// Up to so many rows for each expert, all their digits cost less than float32 weights would.
  static constexpr size_t kMostRowsAsDigits = 8;
  /// The rows that share the cost of dequantising, and those whose digits stay in cache.
  static constexpr size_t kRowsPerDequantizing = 240;
  static constexpr size_t kRowsOfDigits = 48;
  /// The weights of a tile of digits.
  static constexpr size_t kTileWeights = size_t{1} << 15;
  /// Before each row's digits stands whether it has any.
  static constexpr size_t kFlagBytes = 4;

  size_t panelStride() const { return roundUp(weights_.depth, 16) * kPanelWidth; }
  size_t rowBytes() const { return kFlagBytes + kernels_->bytesFor(weights_); }

  Work prepare(const Operands& operands) override {
    const size_t rows = operands.out().size() / weights_.columns;
    const size_t panels = panelsFor(weights_.columns);
    asDigits_ = oneDigit_ || rows <= kMostRowsAsDigits * experts_;
    blocks_ = ProductBlocks(rows, weights_.depth, panels, kRowsPerDequantizing);
    if (!asDigits_) return products();
    blocks_.rows = Cut(rows, kRowsOfDigits, kDigitRowsAtOnce);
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
    const uint32_t* inScratch = nullptr;
    const auto multiply = [&](const ExpertRun& run, size_t panel) {
      const size_t column = panel * kPanelWidth;
      const size_t skipped = run.expert * weights_.columns;
      const Destination y = {
          operands.out().data<float>(), weights_.columns,
          operands.has(Bias) ? operands.in(Bias).data<float>() + skipped : nullptr};
      const Destination to = y.from(run.row, column);
      const QuantizedPanels block = weights_.from(
          skipped / kPanelWidth + panel,
          std::min(blocks_.panels.blockLength() * kPanelWidth, weights_.columns - column));
      if (asDigits_ && multiplyDigits(shared() + run.row * rowBytes(), run.rows(), block, to))
        return;

      for (size_t i = 0; inScratch != block.words && i < panelsFor(block.columns); ++i) {
        dequantizePanel(block.from(i, kPanelWidth), panels + i * panelStride());
      }
      inScratch = block.words;
      gemm(run.rows(), depth, a + run.row * depth, depth, {panels, panelStride(), block.columns},
           to);
    };
    for (size_t tile = first; tile < last; ++tile) {
      size_t row = blocks_.rows.first(blocks_.rowBlock(tile));
      const size_t end = row + blocks_.rows.lengthOf(blocks_.rowBlock(tile));
      while (row < end) {
        const ExpertRun run(operands, row, end);
        multiply(run, blocks_.panels.first(blocks_.panelBlock(tile)));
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
    for (size_t row = 0; row < rows;) {
      const bool several = kernels_->severalRows != nullptr && rows - row >= kDigitRowsAtOnce;
      (several ? kernels_->severalRows : kernels_->oneRow)(digits + row * stride + kFlagBytes,
                                                           stride, block, to.from(row, 0));
      row += several ? kDigitRowsAtOnce : 1;
    }
    return true;
  }

  bool oneDigit_;
  size_t experts_ = 1;
  const DigitKernels* kernels_;
  Tensor words_;
  Tensor scales_;
  Tensor zeroPoints_;
  QuantizedPanels weights_;
  ProductBlocks blocks_;
  bool asDigits_ = false;
};

bool hasPackableWeights(const Graph& graph, const Node& node) {
  const auto isConstant = [&](Input input, DType dtype) {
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
