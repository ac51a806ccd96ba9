#include "cpu/matmul/packing.h"

#include <algorithm>
#include <cstring>

#include "cpu/micro/copy.h"
#include "cpu/micro/gemm.h"

namespace heddle::cpu {

void copyMatrix(MatrixView matrix, size_t rows, size_t columns, float* to, size_t toStride) {
  const auto bytes = [](size_t elements) {
    return static_cast<ptrdiff_t>(elements * sizeof(float));
  };
  const CopyAxis down{rows, bytes(matrix.rowStride), bytes(toStride)};
  const CopyAxis across{columns, bytes(matrix.columnStride), bytes(1)};
  blockCopierFor(sizeof(float), down, across)(reinterpret_cast<const std::byte*>(matrix.data),
                                              reinterpret_cast<std::byte*>(to), down, across);
}

void packPanels(MatrixView matrix, size_t depth, size_t columns, float* panels) {
  const size_t whole = columns / kPanelWidth * kPanelWidth;
  if (whole < columns) std::fill_n(panels + whole * depth, depth * kPanelWidth, 0.0F);

  // Whole panels of adjacent elements, from a few rows at a time: each a stream to fetch ahead, and
  // together whole cache lines of a panel.
  constexpr size_t kStreams = 4;
  const size_t copied = matrix.columnStride == 1 ? whole : 0;
  for (size_t row = 0; row < depth; row += kStreams) {
    const size_t rows = std::min(kStreams, depth - row);
    for (size_t column = 0; column < copied; column += kPanelWidth) {
      const float* from = matrix.data + row * matrix.rowStride + column;
      float* to = panels + column * depth + row * kPanelWidth;
      for (size_t i = 0; i < rows; ++i, from += matrix.rowStride, to += kPanelWidth) {
        std::memcpy(to, from, kPanelWidth * sizeof(float));
      }
    }
  }

  // Otherwise a band of rows at a time, whose cache lines then serve the neighbouring panels too.
  constexpr size_t kBand = 64;
  const size_t band = matrix.rowStride > matrix.columnStride ? kBand : depth;
  for (size_t row = 0; row < depth; row += band) {
    for (size_t column = copied; column < columns; column += kPanelWidth) {
      MatrixView part = matrix;
      part.data += row * matrix.rowStride + column * matrix.columnStride;
      copyMatrix(part, std::min(band, depth - row), std::min(kPanelWidth, columns - column),
                 panels + column * depth + row * kPanelWidth, kPanelWidth);
    }
  }
}

}  // namespace heddle::cpu
