// Kernels for Range, and for the Shape of a value whose rank is known only at run time.
#include "ops/tensor/shapes.h"

#include <algorithm>

#include "base/element.h"
#include "cpu/common/cpu_kernel.h"
#include "cpu/kernel_list.h"

namespace heddle::cpu {
namespace {

void shape(const Operands& operands, const Attributes& attributes) {
  const auto [first, count] = ops::reportedAxes(attributes, operands.in().rank());
  std::ranges::copy(std::span(operands.in().shape()).subspan(first, count),
                    operands.out().data<int64_t>());
}

void range(const Operands& operands, const Attributes& /*attributes*/) {
  const Tensor& out = operands.out();
  if (isFloat(out.dtype())) {
    const double start = operands.in(0).doubleAt(0);
    const double delta = operands.in(2).doubleAt(0);
    for (size_t i = 0; i < out.size(); ++i) {
      storeDouble(out.dtype(), out.data(), i, start + static_cast<double>(i) * delta);
    }
    return;
  }
  const int64_t start = operands.in(0).intAt(0);
  const int64_t delta = operands.in(2).intAt(0);
  for (size_t i = 0; i < out.size(); ++i) {
    storeInt(out.dtype(), out.data(), i, start + static_cast<int64_t>(i) * delta);
  }
}

}  // namespace

void addShapeKernels(KernelTable& table) {
  table.add("Shape", plainKernel(shape));
  table.add("Range", plainKernel(range));
}

}  // namespace heddle::cpu
