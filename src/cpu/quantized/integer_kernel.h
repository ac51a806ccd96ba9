// What the kernels of 8-bit matrix products and convolutions share: the packed right operand, and
// tiles that pack some rows, multiply them by some columns, and finish the sums.
#pragma once

#include <string_view>
#include <vector>

#include "cpu/common/broadcast.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/matmul/blocking.h"
#include "cpu/quantized/integer_epilogue.h"
#include "cpu/quantized/integer_weights.h"

namespace heddle::cpu {

class IntegerKernel : public TiledKernel {
 protected:
  /// The work is `count` products of one size.
  struct Products {
    size_t count = 0;
    size_t rows = 0;
    /// Those of the whole result.
    size_t resultColumns = 0;
    /// The zero point of each column of each matrix.
    Broadcast zeroOfColumn;
    /// What findRows needs for each row.
    size_t scratchPerRow = 0;
  };

  /// One product's matrix, and where its result starts.
  struct Place {
    size_t matrix;
    size_t row;
    size_t column;
  };

  /// Rows of a product from `first` on, for which findRows gives the start and the zero point.
  struct RowRequest {
    size_t product;
    size_t first;
    std::span<const uint8_t*> starts;
    uint8_t* zeroPoints;
    std::byte* scratch;
  };

  explicit IntegerKernel(const KernelRequest& request) : epilogue_(request.attributes) {}

  /// For the constructor of the final class. `layout` names what matricesOf depends on.
  void packIfConstant(KernelRequest& request, std::string_view layout);

  virtual ByteMatrices matricesOf(const Shape& right) const = 0;
  /// TiledKernel::prepare, once matrices() is known.
  virtual Products describe(const Operands& operands) = 0;
  virtual Place placeOf(size_t product) const = 0;
  virtual void findRows(const Operands& operands, const RowRequest& rows) const = 0;

  const ByteMatrices& matrices() const { return matrices_; }
  const Products& products() const { return products_; }

  void beforeTiles(const Operands& operands) override;

 private:
  Work prepare(const Operands& operands) final;
  void compute(const Operands& operands, size_t first, size_t last, std::byte* scratch) const final;

  IntegerEpilogue epilogue_;
  bool constant_ = false;
  ByteMatrices matrices_;
  Tensor packed_;
  Products products_;
  Cut rows_;
  Cut columns_;
  /// The scratch holds the sums, the packed rows, and what findRows needs.
  size_t sumBytes_ = 0;
  size_t rowBytes_ = 0;
  /// As packed; empty if all are zero.
  std::vector<int32_t> zeroPoints_;
};

KernelFactory createIntegerMatMul(KernelRequest& request);
KernelFactory createIntegerConv(KernelRequest& request);

}  // namespace heddle::cpu
