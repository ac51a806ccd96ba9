#include "cpu/matmul/plain_matmul.h"

#include <algorithm>

#include "cpu/common/cpu_kernel.h"
#include "cpu/matmul/matrix_stack.h"
#include "cpu/micro/ops/plain_gemm.h"
#include "cpu/micro/reduce.h"

namespace heddle::cpu {
namespace {

/// Of integers of 64 bits, read as signed.
double largestMagnitude(const Tensor& integers) {
  const ReduceBlock all{integers.data(), 1, 0, integers.size(), 1};
  int64_t least = 0;
  int64_t greatest = 0;
  reducerFor(Reduction::Min, DType::Int64)(all, &least);
  reducerFor(Reduction::Max, DType::Int64)(all, &greatest);
  return std::max(-static_cast<double>(least), static_cast<double>(greatest));
}

/// A tile is a few rows of the result.
class PlainMatMul final : public TiledKernel {
  Work prepare(const Operands& operands) override {
    products_ = StackProduct({operands.in(0).shape(), {}, MatrixStack::VectorIs::Row},
                             {operands.in(1).shape(), {}, MatrixStack::VectorIs::Column}, {});
    return {.tiles = products_.count * tilesPerProduct(),
            .tileCost = uint64_t{kPlainRows} * products_.depth * products_.columns};
  }

  void beforeTiles(const Operands& operands) override {
    const DType dtype = operands.out().dtype();
    const bool fitsInt32 = isInteger(dtype) && bitsOf(dtype) == 64 &&
                           largestMagnitude(operands.in(0)) * largestMagnitude(operands.in(1)) *
                                   static_cast<double>(products_.depth) <=
                               INT32_MAX;
    multiply_ = plainMultiplierFor(dtype, fitsInt32);
  }

  size_t tilesPerProduct() const { return (products_.rows + kPlainRows - 1) / kPlainRows; }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* /*scratch*/) const override {
    const size_t width = widthOf(operands.out().dtype());
    for (size_t tile = first; tile < last; ++tile) {
      const size_t product = tile / tilesPerProduct();
      const size_t row = tile % tilesPerProduct() * kPlainRows;
      const size_t left = products_.lefts.offsetOf(product) + row * products_.left.rowStride;
      const size_t result = (product * products_.rows + row) * products_.columns;
      multiply_({.left = operands.in(0).data() + left * width,
                 .leftStride = products_.left.rowStride,
                 .right = operands.in(1).data() + products_.rights.offsetOf(product) * width,
                 .result = operands.out().data() + result * width,
                 .rows = std::min(kPlainRows, products_.rows - row),
                 .depth = products_.depth,
                 .columns = products_.columns});
    }
  }

  StackProduct products_;
  PlainMultiplier multiply_ = nullptr;
};

}  // namespace

KernelFactory plainMatMul(DType dtype) {
  if (bitsOf(dtype) < 32) fail(ErrorCode::Unsupported, "the CPU has no kernel for ", dtype);
  return copiesOf(PlainMatMul());
}

}  // namespace heddle::cpu
