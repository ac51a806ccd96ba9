// Copies the operands of a matrix product into the layouts that micro/gemm.h reads.
#pragma once

#include <cstddef>

namespace heddle::cpu {

/// A matrix whose strides, in elements, may be anything.
struct MatrixView {
  const float* data = nullptr;
  size_t rowStride = 0;
  size_t columnStride = 1;
};

/// Copies to rows of adjacent elements, which start `toStride` apart.
void copyMatrix(MatrixView matrix, size_t rows, size_t columns, float* to, size_t toStride);

/// Packs `depth` rows of `columns` elements into consecutive panels.
void packPanels(MatrixView matrix, size_t depth, size_t columns, float* panels);

}  // namespace heddle::cpu
