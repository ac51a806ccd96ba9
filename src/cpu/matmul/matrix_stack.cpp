#include "cpu/matmul/matrix_stack.h"

#include <algorithm>

namespace heddle::cpu {

MatrixStack::MatrixStack(const Shape& shape, const Ints& permutation, VectorIs vector) {
  const Ints strides = elementCount(shape) == 0 ? Ints(shape.size()) : contiguousStrides(shape);
  for (size_t i = 0; i < shape.size(); ++i) {
    const size_t axis = permutation.empty() ? i : static_cast<size_t>(permutation[i]);
    const int64_t stride = shape[axis] == 1 ? 0 : strides[axis];
    axes_.push_back({static_cast<size_t>(shape[axis]), static_cast<size_t>(stride)});
  }
  if (rank() == 1) axes_.insert(vector == VectorIs::Row ? axes_.begin() : axes_.end(), Axis());
}

std::pair<StridedAxes, size_t> MatrixStack::compact(size_t matrixSize) {
  StridedAxes before;
  size_t count = 1;
  for (size_t i = rank() - 2; i-- > 0;) {
    before.addOuter(axes_[i].length, axes_[i].stride);
    axes_[i].stride = axes_[i].length == 1 ? 0 : count * matrixSize;
    count *= axes_[i].length;
  }
  return {before, count};
}

StackProduct::StackProduct(const MatrixStack& a, const MatrixStack& b, const MatrixStack& residual)
    : rows(a.rows().length),
      depth(a.columns().length),
      columns(b.columns().length),
      left{.rowStride = a.rows().stride, .columnStride = a.columns().stride},
      right{.rowStride = b.rows().stride, .columnStride = b.columns().stride},
      residualStride(residual.rows().stride) {
  for (size_t i = 2; i < std::max(a.rank(), b.rank()); ++i) {
    const size_t length = std::max(a.outwards(i).length, b.outwards(i).length);
    const size_t aStride = a.outwards(i).stride;
    const size_t bStride = b.outwards(i).stride;
    const size_t rStride = residual.outwards(i).stride;
    const bool mayJoinRows = count == 1 && bStride == 0;
    if (mayJoinRows && rows == 1) {
      left.rowStride = aStride;
      residualStride = rStride;
    }
    if (mayJoinRows && aStride == rows * left.rowStride && rStride == rows * residualStride) {
      rows *= length;
      continue;
    }
    count *= length;
    lefts.addOuter(length, aStride);
    rights.addOuter(length, bStride);
    residuals.addOuter(length, rStride);
  }
}

}  // namespace heddle::cpu
