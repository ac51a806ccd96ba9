#include "cpu/matmul/plain_matmul.h"

#include <algorithm>

#include "cpu/common/cpu_kernel.h"
#include "cpu/matmul/matrix_stack.h"

namespace heddle::cpu {
namespace {

/// Adds the rows of the right factor in turn, so that it is read in order.
template <class T>
void multiplyRow(const T* left, const T* right, size_t depth, size_t columns, T* result) {
  std::fill_n(result, columns, T{0});
  for (size_t k = 0; k < depth; ++k, right += columns) {
    const T factor = left[k];
    for (size_t column = 0; column < columns; ++column) result[column] += factor * right[column];
  }
}

/// A tile is one row of the result.
class PlainMatMul final : public TiledKernel {
  Work prepare(const Operands& operands) override {
    products_ = StackProduct({operands.in(0).shape(), {}, MatrixStack::VectorIs::Row},
                             {operands.in(1).shape(), {}, MatrixStack::VectorIs::Column}, {});
    return {.tiles = products_.count * products_.rows,
            .tileCost = uint64_t{products_.depth} * products_.columns};
  }

  void compute(const Operands& operands, size_t first, size_t last,
               std::byte* /*scratch*/) const override {
    // Unsigned arithmetic wraps, and gives the bits that signed arithmetic would.
    DType dtype = operands.out().dtype();
    if (dtype == DType::Int32) dtype = DType::Uint32;
    if (dtype == DType::Int64) dtype = DType::Uint64;
    dispatch<double, uint32_t, uint64_t>(dtype, [&]<class T>(T) {
      for (size_t row = first; row < last; ++row) {
        const size_t product = row / products_.rows;
        const T* left = operands.in(0).data<T>() + products_.lefts.offsetOf(product) +
                        row % products_.rows * products_.left.rowStride;
        multiplyRow(left, operands.in(1).data<T>() + products_.rights.offsetOf(product),
                    products_.depth, products_.columns,
                    operands.out().data<T>() + row * products_.columns);
      }
    });
  }

  StackProduct products_;
};

}  // namespace

KernelFactory plainMatMul(DType dtype) {
  if (bitsOf(dtype) < 32) fail(ErrorCode::Unsupported, "the CPU has no kernel for ", dtype);
  return copiesOf(PlainMatMul());
}

}  // namespace heddle::cpu
