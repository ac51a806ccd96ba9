// MatMul's operands as stacks of strided matrices, and which of those meet.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "cpu/common/strided_axes.h"
#include "cpu/matmul/packing.h"

namespace heddle::cpu {

/// An axis of length 1 has the stride 0, so it broadcasts. So has every axis of an empty tensor.
class MatrixStack {
 public:
  using Axis = StridedAxes::Axis;
  enum class VectorIs : uint8_t { Row, Column };

  MatrixStack() = default;
  /// An empty permutation is the identity.
  MatrixStack(const Shape& shape, const Ints& permutation, VectorIs vector);

  size_t rank() const { return axes_.size(); }
  /// The axes from the innermost outwards, and then as many of length 1 as are asked for.
  Axis outwards(size_t index) const { return index < rank() ? axes_[rank() - 1 - index] : Axis(); }
  Axis columns() const { return outwards(0); }
  Axis rows() const { return outwards(1); }

  /// Gives the batch axes the strides of consecutive matrices of `matrixSize` elements, and returns
  /// where those matrices were before, and how many there are.
  std::pair<StridedAxes, size_t> compact(size_t matrixSize);

 private:
  std::vector<Axis> axes_;
};

/// The products of two stacks, with a residual. Batch axes along which the right factor stays the
/// same become further rows where the strides allow, as they do for a layer's weights.
struct StackProduct {
  StackProduct() = default;
  StackProduct(const MatrixStack& a, const MatrixStack& b, const MatrixStack& residual);

  size_t count = 1;
  size_t rows = 0;
  size_t depth = 0;
  size_t columns = 0;
  /// The strides within one product's operands.
  MatrixView left;
  MatrixView right;
  size_t residualStride = 0;
  /// Where each product's operands start.
  StridedAxes lefts;
  StridedAxes rights;
  StridedAxes residuals;
};

}  // namespace heddle::cpu
