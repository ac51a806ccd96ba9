// The product by the transpose of packed weights of 4 or 8 bits. It reads the panels that the
// forward product packed, and makes a few thousand weights float32 at a time.
#include <algorithm>

#include "cpu/common/cpu_kernel.h"
#include "cpu/matmul/blocking.h"
#include "cpu/matmul/packing.h"
#include "cpu/quantized/matmul_nbits.h"
#include "cpu/quantized/nbits_packing.h"
#include "ops/quantized/transposed_product.h"

namespace heddle::cpu {
namespace {

/// A tile is some rows of the result by a band of the weights' depth, which is of whole blocks. It
/// sums over the weights' columns, a group at a time.
class TransposedNBitsKernel final : public TiledKernel {
 public:
  explicit TransposedNBitsKernel(KernelRequest& request)
      : weights_(panelSizes(request.attributes)),
        words_(packQuantizedPanels(request, 0, weights_.columns, weights_)),
        bands_(weights_.depth, kBandDepth, weights_.blockSize),
        width_(roundUp(std::min(bands_.blockLength(), weights_.depth), 16)) {}

 private:
  static constexpr size_t kBandDepth = 64;
  static constexpr size_t kGroupColumns = 128;
  /// The rows that share the cost of dequantising.
  static constexpr size_t kTileRows = 240;

  Work prepare(const Operands& operands) override {
    rows_ = Cut(operands.out().size() / weights_.depth, kTileRows, gemmTileRows());
    const size_t lines = 2 * (kGroupColumns + rows_.blockLength());
    return {.tiles = rows_.blocks() * bands_.blocks(),
            .tileCost = uint64_t{rows_.blockLength()} * width_ * weights_.columns,
            .scratchBytes = checkedProduct({lines, width_, sizeof(float)})};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override {
    auto* panels = reinterpret_cast<float*>(scratch);
    float* matrix = panels + kGroupColumns * width_;
    // A product may not write what it reads, so the sums alternate between two buffers.
    float* sums = matrix + kGroupColumns * width_;
    float* spare = sums + rows_.blockLength() * width_;
    const size_t columns = weights_.columns;
    for (size_t tile = first; tile < last; ++tile) {
      const size_t band = tile % bands_.blocks();
      const size_t rowBlock = tile / bands_.blocks();
      const size_t row = rows_.first(rowBlock);
      const size_t length = bands_.lengthOf(band);
      for (size_t column = 0; column < columns; column += kGroupColumns, std::swap(sums, spare)) {
        const size_t count = std::min(kGroupColumns, columns - column);
        dequantizeGroup(band, column, count, panels, matrix);
        packPanels({matrix, width_}, count, length, panels);
        Destination to{spare, width_};
        if (column + count == columns) {
          to = Destination{operands.out().data<float>(), weights_.depth}.from(row,
                                                                              bands_.first(band));
        }
        to.residual = column > 0 ? sums : nullptr;
        to.residualStride = width_;
        gemm(rows_.lengthOf(rowBlock), count, operands.in().data<float>() + row * columns + column,
             columns, {panels, count * kPanelWidth, length}, to);
      }
    }
  }

  /// Writes a row of `matrix` for each of `count` columns. `panel` is working memory.
  void dequantizeGroup(size_t band, size_t column, size_t count, float* panel,
                       float* matrix) const {
    for (size_t done = 0; done < count; done += kPanelWidth) {
      QuantizedPanels part = weights_.from((column + done) / kPanelWidth, kPanelWidth);
      part.words += bands_.first(band) / part.blockSize * part.blockWords();
      part.depth = bands_.lengthOf(band);
      part.blocks = (part.depth - 1) / part.blockSize + 1;
      dequantizePanel(part, panel);
      copyMatrix({panel, 1, kPanelWidth}, kPanelWidth, part.depth, matrix + done * width_, width_);
    }
  }

  QuantizedPanels weights_;
  Tensor words_;
  Cut bands_;
  /// The length of a row in scratch, which has room for any band.
  size_t width_;
  Cut rows_;
};

}  // namespace

void addTransposedNBitsKernel(KernelTable& table) {
  table.add(ops::kTransposedNBits, create<TransposedNBitsKernel>, hasPackableWeights);
}

}  // namespace heddle::cpu
