// Det, by Gaussian elimination with partial pivoting, in float64.
#include <cmath>
#include <utility>

#include "base/element.h"
#include "cpu/common/convert.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/common/tensor_adaptor.h"
#include "cpu/kernel_list.h"

namespace heddle::cpu {
namespace {

void determinants(const Operands& operands, const Attributes& /*attributes*/) {
  const Tensor& input = operands.in();
  const Tensor copy = Tensor::allocate(DType::Float64, input.shape());
  convert(input.dtype(), input.data(), DType::Float64, copy.data(), input.size());
  auto matrices = adapt<double, 3>(copy);
  const size_t size = matrices.shape(1);
  for (size_t index = 0; index < operands.out().size(); ++index) {
    const auto at = [&](size_t row, size_t column) -> double& {
      return matrices(index, row, column);
    };
    double determinant = 1;
    for (size_t step = 0; step < size; ++step) {
      size_t pivot = step;
      for (size_t row = step + 1; row < size; ++row) {
        if (std::abs(at(row, step)) > std::abs(at(pivot, step))) pivot = row;
      }
      for (size_t column = step; column < size; ++column)
        std::swap(at(step, column), at(pivot, column));
      determinant *= pivot == step ? at(step, step) : -at(step, step);
      for (size_t row = step + 1; row < size; ++row) {
        // Zero under a pivot of zero, as in a singular matrix, is no reason for a NaN.
        const double factor = at(row, step) == 0 ? 0 : at(row, step) / at(step, step);
        for (size_t column = step + 1; column < size; ++column)
          at(row, column) -= factor * at(step, column);
      }
    }
    storeDouble(input.dtype(), operands.out().data(), index, determinant);
  }
}

}  // namespace

void addDeterminantKernels(KernelTable& table) { table.add("Det", plainKernel(determinants)); }

}  // namespace heddle::cpu
