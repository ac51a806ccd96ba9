// Few rows, or any number where the model allows int8 activations, are first written as digits.
// Many rows share the cost of making a block of weights float32 in scratch.
#include "cpu/quantized/matmul_nbits.h"

#include <algorithm>
#include <array>

#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"
#include "cpu/matmul/blocking.h"
#include "cpu/micro/block_gemm.h"
#include "cpu/micro/element_loops.h"
#include "cpu/quantized/expert_runs.h"
#include "cpu/quantized/nbits_packing.h"
#include "ops/quantized/quantization.h"

namespace heddle::cpu {
namespace {

using enum NBits::Input;

Rounding roundingFor(const KernelRequest& request) {
  if (request.target.backend->roundsActivations()) return Rounding::OneByte;
  return request.attributes.integer("accuracy_level") == ops::kInt8AccuracyLevel
             ? Rounding::OneDigit
             : Rounding::None;
}

/// For the product itself, and for its gate if it has one.
template <class T>
using PerProduct = std::array<T, 2>;
constexpr size_t kGate = 1;

class PackedNBitsKernel final : public TiledKernel {
 public:
  explicit PackedNBitsKernel(KernelRequest& request) : rounding_(roundingFor(request)) {
    const QuantizedPanels sizes = panelSizes(request.attributes);
    depth_ = sizes.depth;
    columns_ = sizes.columns;
    kernels_ = &digitKernels(sizes.bits, rounding_);
    if (request.has(ops::kExpertOfRow)) experts_ = checkedSize(request.constant(B)->shape()[0]);
    if (request.attributes.has("gate")) {
      products_ = 2;
      activate_ =
          findElementLoop(static_cast<Opcode>(request.attributes.integer("gate")), DType::Float32);
      multiply_ = findElementLoop(Opcode::Mul, DType::Float32);
    }
    for (size_t i = 0; i < products_; ++i) {
      weights_[i] = sizes;
      // The experts' panels follow each other.
      words_[i] = packQuantizedPanels(request, i * kGateOperands, experts_ * columns_, weights_[i]);
    }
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
  static constexpr size_t kLongStream = size_t{1} << 18;
  /// Before each row's digits stands whether it has any.
  static constexpr size_t kFlagBytes = 4;

  /// Some rows of one expert, by some of its columns.
  struct Block {
    ExpertRun run;
    PerProduct<QuantizedPanels> weights;
    /// The gate's sums go to scratch.
    PerProduct<Destination> to;
  };

  size_t panelStride() const { return roundUp(depth_, 16) * kPanelWidth; }
  size_t rowBytes() const { return kFlagBytes + kernels_->bytesFor(weights_[0]); }
  size_t tileColumns() const { return blocks_.panels.blockLength() * kPanelWidth; }
  /// Scratch starts with so many floats of dequantised weights for each product.
  size_t tileWeights() const { return blocks_.panels.blockLength() * panelStride(); }

  Work prepare(const Operands& operands) override {
    rows_ = operands.out().size() / columns_;
    const size_t panels = panelsFor(columns_);
    asDigits_ = rounding_ != Rounding::None || rows_ <= kMostRowsAsDigits * experts_;
    blocks_ = ProductBlocks(rows_, depth_ * products_, panels, kRowsPerDequantizing);
    if (!asDigits_) return products();
    blocks_.rows = Cut(rows_, kRowsOfDigits, kernels_->rowsAtOnce);
    blocks_.panels = Cut(panels, kTileWeights / panelStride());
    blocks_.tileCost = uint64_t{blocks_.rows.blockLength()} * tileWeights() * products_;
    return {.tiles = rows_,
            .tileCost = uint64_t{8} * depth_,
            .sharedBytes = checkedProduct({rows_, rowBytes()})};
  }

  Work products() const {
    const size_t gates = rows_ == 1 ? columns_ : blocks_.rows.blockLength() * tileColumns();
    return {.tiles = blocks_.tiles(),
            .tileCost = blocks_.tileCost,
            .scratchBytes = checkedProduct({products_, blocks_.panels.blockLength(), panelStride(),
                                            sizeof(float)}) +
                            checkedProduct({products_ - 1, gates, sizeof(float)})};
  }

  std::optional<Work> nextPhase(const Operands& /*operands*/) override {
    return asDigits_ && phase() == 1 ? std::optional(products()) : std::nullopt;
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    const float* a = operands.in(A).data<float>();
    if (asDigits_ && phase() == 0) {
      for (size_t row = first; row < last; ++row) {
        std::byte* to = shared() + row * rowBytes();
        *to = std::byte{kernels_->toDigits(a + row * depth_, weights_[0], to + kFlagBytes)};
      }
      return;
    }
    auto* floats = reinterpret_cast<float*>(scratch);
    float* gates = floats + products_ * tileWeights();
    // A lone row reads each weight once, so it takes all its tiles together, as long streams.
    const size_t together = rows_ == 1 && hasDigits(0, 1) ? last - first : 1;
    const uint32_t* dequantized = nullptr;
    for (size_t tile = first; tile < last; tile += together) {
      size_t row = blocks_.rows.first(blocks_.rowBlock(tile));
      const size_t end = row + blocks_.rows.lengthOf(blocks_.rowBlock(tile));
      while (row < end) {
        const Block block = blockAt(operands, ExpertRun(operands, row, end),
                                    blocks_.panelBlock(tile), together, gates);
        if (hasDigits(row, block.run.end)) {
          multiplyDigits(block);
        } else {
          if (dequantized != block.weights[0].words) dequantize(block, floats);
          dequantized = block.weights[0].words;
          multiplyFloats(block, a + row * depth_, floats);
        }
        if (products_ > 1) applyGate(block);
        row = block.run.end;
      }
    }
  }

  Block blockAt(const Operands& operands, ExpertRun run, size_t panelBlock, size_t tiles,
                float* gates) const {
    const size_t column = panelBlock * tileColumns();
    const size_t count = std::min(tiles * tileColumns(), columns_ - column);
    const size_t amongAll = run.expert * columns_ + column;
    Block block{.run = run, .weights = {}, .to = {}};
    block.to[0] = Destination{operands.out().data<float>(), columns_}.from(run.row, column);
    block.to[kGate] = {gates, count};
    for (size_t i = 0; i < products_; ++i) {
      block.weights[i] = weights_[i].from(amongAll / kPanelWidth, count);
      const size_t bias = Bias + i * kGateOperands;
      if (operands.has(bias)) block.to[i].bias = operands.in(bias).data<float>() + amongAll;
    }
    return block;
  }

  bool hasDigits(size_t firstRow, size_t endRow) const {
    if (!asDigits_) return false;
    const size_t stride = rowBytes();
    for (size_t row = firstRow; row < endRow; ++row) {
      if (shared()[row * stride] == std::byte{0}) return false;
    }
    return true;
  }

  void multiplyDigits(const Block& block) const {
    const size_t stride = rowBytes();
    const std::byte* digits = shared() + block.run.row * stride + kFlagBytes;
    const size_t rows = block.run.rows();
    if (rows == 1 && multiplyInTwoStreams(block, digits)) return;
    for (size_t i = 0; i < products_; ++i) {
      for (size_t row = 0; row < rows;) {
        const bool several = rows - row >= kernels_->rowsAtOnce;
        const Destination to = block.to[i].from(row, 0);
        (several ? kernels_->severalRows : kernels_->oneRow)(digits + row * stride, stride,
                                                             &block.weights[i], &to);
        row += several ? kernels_->rowsAtOnce : 1;
      }
    }
  }

  /// The streams are a product and its gate, or else two halves, which may share a panel. Returns
  /// false, and does nothing, where one stream is quicker.
  bool multiplyInTwoStreams(Block block, const std::byte* digits) const {
    auto& [first, second] = block.weights;
    if (kernels_->oneRowByTwo == nullptr ||
        uint64_t{first.columns} * depth_ * products_ < kLongStream) {
      return false;
    }
    if (products_ == 1) {
      const size_t panels = panelsFor(first.columns);
      if (panels == 1) return false;
      second = first.from(panels / 2, first.columns - panels / 2 * kPanelWidth);
      block.to[1] = block.to[0].from(0, panels / 2 * kPanelWidth);
      first.columns = (panels - panels / 2) * kPanelWidth;
    }
    if (first.shortScales != second.shortScales) return false;
    kernels_->oneRowByTwo(digits, 0, block.weights.data(), block.to.data());
    return true;
  }

  void dequantize(const Block& block, float* floats) const {
    for (size_t i = 0; i < products_; ++i, floats += tileWeights()) {
      const QuantizedPanels& weights = block.weights[i];
      for (size_t panel = 0; panel < panelsFor(weights.columns); ++panel)
        dequantizePanel(weights.from(panel, kPanelWidth), floats + panel * panelStride());
    }
  }

  void multiplyFloats(const Block& block, const float* rows, const float* floats) const {
    for (size_t i = 0; i < products_; ++i, floats += tileWeights()) {
      gemm(block.run.rows(), depth_, rows, depth_,
           {floats, panelStride(), block.weights[i].columns}, block.to[i]);
    }
  }

  void applyGate(const Block& block) const {
    const size_t count = block.weights[0].columns;
    float* gates = block.to[kGate].result;
    activate_({{gates}, gates, block.run.rows() * count});
    for (size_t row = 0; row < block.run.rows(); ++row) {
      float* result = block.to[0].result + row * columns_;
      multiply_({{gates + row * count, result}, result, count});
    }
  }

  Rounding rounding_;
  const DigitKernels* kernels_;
  size_t depth_;
  size_t columns_;
  size_t experts_ = 1;
  size_t products_ = 1;
  PerProduct<Tensor> words_;
  PerProduct<QuantizedPanels> weights_;
  /// The gating, if there is a gate.
  ElementLoop activate_ = nullptr;
  ElementLoop multiply_ = nullptr;

  size_t rows_ = 0;
  ProductBlocks blocks_;
  bool asDigits_ = false;
};

}  // namespace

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

void addPackedNBitsKernel(KernelTable& table) {
  table.add("com.microsoft.MatMulNBits", create<PackedNBitsKernel>, hasPackableWeights);
  table.add(ops::kExpertProduct, create<PackedNBitsKernel>, hasPackableWeights);
  table.add(kGatedNBits, create<PackedNBitsKernel>);
  addTransposedNBitsKernel(table);
}

}  // namespace heddle::cpu
