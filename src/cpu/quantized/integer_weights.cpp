#include "cpu/quantized/integer_weights.h"

#include <algorithm>
#include <cstring>

#include "cpu/matmul/blocking.h"

namespace heddle::cpu {
namespace {

/// The panels follow it, then the sums of the columns, then the spills.
struct alignas(kStepBytes) Header {
  size_t panelBytes() const { return columns * stepsFor(depth) * kStepDepth; }
  int8_t* panels() { return reinterpret_cast<int8_t*>(this + 1); }
  int32_t* columnSums() { return reinterpret_cast<int32_t*>(panels() + panelBytes()); }
  Spill* spills() { return reinterpret_cast<Spill*>(columnSums() + columns); }

  ByteDot dot;
  size_t depth;
  size_t columns;
  size_t spillCount;
  RunLimits limits;
};

/// Leaves the padding as it is.
void packMatrix(const uint8_t* matrix, const ByteMatrices& sizes, uint8_t flip, uint8_t* panels) {
  // Both the rows that are read and the panels that are written stay in cache for so many columns.
  constexpr size_t kBlock = 64;
  const auto [count, depth, columns, taps] = sizes;
  const size_t panelBytes = stepsFor(depth) * kStepBytes;
  const size_t columnStride = taps == 0 ? 1 : depth;
  for (size_t first = 0; first < columns; first += kBlock) {
    const size_t last = std::min(first + kBlock, columns);
    for (size_t k = 0; k < depth; ++k) {
      const uint8_t* row =
          matrix + (taps == 0 ? k * columns : k % (depth / taps) * taps + k / (depth / taps));
      uint8_t* step = panels + k / kStepDepth * kStepBytes + k % kStepDepth;
      for (size_t column = first; column < last; column += kPanelColumns) {
        uint8_t* to = step + column / kPanelColumns * panelBytes;
        for (size_t i = 0; i < kPanelColumns && column + i < last; ++i) {
          to[i * kStepDepth] = row[(column + i) * columnStride] ^ flip;
        }
      }
    }
  }
}

}  // namespace

Tensor packIntegerWeights(const Tensor& weights, const ByteMatrices& matrices, ByteDot dot) {
  const size_t steps = stepsFor(matrices.depth);
  const size_t columns = checkedProduct({matrices.count, matrices.paddedColumns()});
  const auto bytes = static_cast<int64_t>(checkedProduct({columns, steps + 1, kStepDepth}));
  Tensor packed = Tensor::zeros(DType::Uint8, {bytes + int64_t{sizeof(Header)}});
  Header& header = *packed.data<Header>() = {dot, matrices.depth, columns};
  for (size_t i = 0; i < matrices.count && weights.size() > 0; ++i) {
    packMatrix(
        weights.data<uint8_t>() + i * matrices.depth * matrices.columns, matrices,
        weights.dtype() == DType::Int8 ? 0 : 0x80,
        reinterpret_cast<uint8_t*>(header.panels()) + header.panelBytes() / matrices.count * i);
  }

  const size_t panels = columns / kPanelColumns;
  std::vector<Spill> spills;
  if (dot == ByteDot::Saturating) {
    if (spillLargePairs(header.panels(), panels, steps, spills)) {
      header.limits = findRunLimits(header.panels(), panels, steps);
    } else {
      header.dot = ByteDot::None;
    }
  }
  sumColumns(header.panels(), panels, steps, header.columnSums());
  if (spills.empty()) return packed;

  header.spillCount = spills.size();
  Tensor longer =
      Tensor::allocate(DType::Uint8, shapeOfSizes({packed.size() + spills.size() * sizeof(Spill)}));
  std::memcpy(longer.data(), packed.data(), packed.size());
  std::ranges::copy(spills, longer.data<Header>()->spills());
  return longer;
}

IntegerPanels integerPanelsOf(const Tensor& packed) {
  Header& header = *packed.data<Header>();
  return {.dot = header.dot,
          .depth = header.depth,
          .data = header.panels(),
          .columnSums = header.columnSums(),
          .spills = {header.spills(), header.spillCount},
          .limits = header.limits};
}

}  // namespace heddle::cpu
