// The float32 matrix product that MatMul, convolutions and their like come down to.
//
// The right operand is packed into panels of a few columns, which are read front to back. The left
// is read where it lies, so its rows may be anywhere: that is how a convolution avoids im2col.
#pragma once

#include <cstddef>

#include "cpu/micro/destination.h"

namespace heddle::cpu {

/// A panel holds, for each step of the depth, this many adjacent columns. The last is zero-padded.
inline constexpr size_t kPanelWidth = 8;

constexpr size_t panelsFor(size_t columns) { return (columns + kPanelWidth - 1) / kPanelWidth; }

/// The left operand. Each of its rows is `pieces` runs of `length` adjacent elements.
struct RowTable {
  /// A piece of a row starts at `starts[piece * pieceStride + row] + offset`.
  const float* const* starts = nullptr;
  size_t pieceStride = 0;
  size_t pieces = 1;
  size_t offset = 0;
  size_t length = 0;
  /// The start of the pieces that are all zero. They are skipped where a few adjacent rows agree.
  const float* padding = nullptr;
};

/// The right operand, as packPanels in cpu/matmul/packing.h leaves it.
struct Panels {
  const float* data = nullptr;
  /// The elements from one panel to the next.
  size_t stride = 0;
  size_t columns = 0;
};

/// A product of very few rows reads this many panels at once.
inline constexpr size_t kPanelsAtOnce = 4;

/// The number of rows that are computed together. Blocks do best with a multiple of it.
size_t gemmTileRows();

/// Every few rows read all the panels, so those should fit the second-level cache.
void gemm(size_t rows, const RowTable& left, const Panels& right, const Destination& destination);

/// The same for rows of `depth` elements that lie `leftStride` apart.
void gemm(size_t rows, size_t depth, const float* left, size_t leftStride, const Panels& right,
          const Destination& destination);

}  // namespace heddle::cpu
