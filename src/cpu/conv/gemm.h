// Any convolution as a matrix product: a row for each pixel, and a column for each output channel.
// A table of pointers finds the pieces of each row in the input, so no patches are copied.
#pragma once

#include "cpu/conv/conv_kernel.h"
#include "cpu/matmul/blocking.h"
#include "cpu/micro/gemm.h"

namespace heddle::cpu {

class GemmConv : public ConvKernel {
 public:
  explicit GemmConv(KernelRequest& request);

 protected:
  using Phase = ConvGeometry::Phase;

  /// The rows of a panel of the packed weights: for each tap, a row for each input.
  size_t depth() const { return filters().taps * filters().inputs; }

  Work cut() override;
  void beforeTiles(const Operands& operands) final;
  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* scratch) const override;

  /// The rows of `count` pixels. `table` has room for a pointer for each of their taps.
  RowTable findRows(const float* input, const Phase& phase, size_t pixel, size_t count,
                    const float** table) const;

 private:
  size_t groupPanels() const { return panelsFor(filters().outputs); }

  Shape packedShape() const final;
  void pack(const float* weights, float* packed) const final;

  /// Multiplies by a block of panels, which may span several groups.
  void multiply(const Operands& operands, RowTable rows, size_t count, const Phase& phase,
                size_t block, const Destination& pixels, std::byte* scratch) const;

  ProductBlocks blocks_;
  bool maySkipZeros_ = false;
  /// Of the latest input. The kernel binds again when this changes, since its tiles differ.
  bool isSparse_ = false;
  /// The scratch holds what sparseGemm needs, and then the table of rows.
  size_t sparseBytes_ = 0;
};

}  // namespace heddle::cpu
