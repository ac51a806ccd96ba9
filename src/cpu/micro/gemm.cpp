#include "cpu/micro/gemm.h"

#include <algorithm>
#include <array>
#include <utility>

#include "cpu/micro/finish.h"
#include "cpu/micro/steps.h"

namespace heddle::cpu {
namespace {

using simd::F32x4;
using simd::kLanes;

constexpr size_t kPanelVectors = kPanelWidth / kLanes;

// V8 allocates 15 vector registers, for the sums, one row of a panel and one element of the left
// operand. Its versions without relaxed SIMD load the elements of all the rows before they use any,
// and run at two thirds of the speed if those do not fit too.
#if defined(__wasm_simd128__) && !defined(__wasm_relaxed_simd__)
constexpr size_t kTileRows = 4;
#else
constexpr size_t kTileRows = 6;
#endif

/// The sums of a few rows by a few panels. Every loop over them is unrolled, and every method
/// inlined, so that they live in registers.
template <size_t kRows, size_t kPanels>
class Tile {
 public:
  static constexpr size_t kVectors = kPanels * kPanelVectors;

  /// Adds the products of `length` steps of the depth, which is at least one.
  [[gnu::always_inline]] void accumulate(std::array<const float*, kRows> rows,
                                         std::array<const float*, kPanels> panels, size_t length) {
    const auto moveOn = [&](size_t steps) {
#pragma unroll
      for (const float*& row : rows) row += steps;
#pragma unroll
      for (const float*& panel : panels) panel += steps * kPanelWidth;
    };
    simd::forEachStep<kRows == kTileRows ? 8 : 4>(
        length, [&](size_t step) { addStep(rows, panels, step); }, moveOn);
  }

  [[gnu::always_inline]] void finish(const Destination& to, size_t column, bool clamps) {
    if (to.bias != nullptr) add(to.bias + column, 0);
    if (to.residual != nullptr) add(to.residual + column, to.residualStride);
    if (clamps) {
#pragma unroll
      for (F32x4& sum : sums_) sum = simd::clamped(sum, to);
    }
    storeTo(to.result + column, to.resultStride);
  }

  [[gnu::always_inline]] void storeTo(float* result, size_t stride) const {
#pragma unroll
    for (size_t i = 0; i < sums_.size(); ++i) simd::store(result + offsetOf(i, stride), sums_[i]);
  }

 private:
  static constexpr size_t offsetOf(size_t sum, size_t stride) {
    return sum / kVectors * stride + sum % kVectors * kLanes;
  }

  [[gnu::always_inline]] void add(const float* terms, size_t stride) {
#pragma unroll
    for (size_t i = 0; i < sums_.size(); ++i) sums_[i] += simd::load(terms + offsetOf(i, stride));
  }

  [[gnu::always_inline]] void addStep(const std::array<const float*, kRows>& rows,
                                      const std::array<const float*, kPanels>& panels,
                                      size_t step) {
#pragma unroll
    for (size_t i = 0; i < sums_.size(); ++i) {
      const size_t vector = i % kVectors;
      const float* weights = panels[vector / kPanelVectors] + step * kPanelWidth;
      sums_[i] = simd::multiplyAdd(simd::splat(rows[i / kVectors][step]),
                                   simd::load(weights + vector % kPanelVectors * kLanes), sums_[i]);
    }
  }

  std::array<F32x4, kRows * kVectors> sums_{};
};

[[gnu::always_inline]] inline bool allEqual(const float* const* starts, size_t count) {
  bool equal = true;
#pragma unroll
  for (size_t i = 1; i < count; ++i) equal &= starts[i] == starts[0];
  return equal;
}

/// Multiplies `kRows` rows by every panel. With few rows it takes several panels at once, so that
/// there are still enough independent sums, and so that memory has several streams to fetch.
template <size_t kRows, size_t kPanels = std::max<size_t>(kPanelsAtOnce / kRows, 1)>
void multiplyRows(const RowTable& left, const Panels& right, const Destination& to) {
  constexpr size_t kColumns = kPanels * kPanelWidth;
  const size_t pieces = left.length == 0 ? 0 : left.pieces;
  const bool clamps = to.clamps();
  for (size_t column = 0; column < right.columns; column += kColumns) {
    // Past the last panel, that one is read again and the sums are dropped.
    std::array<const float*, kPanels> panels{};
#pragma unroll
    for (size_t i = 0; i < kPanels; ++i) {
      const size_t first = i == 0 ? column : std::min(column + i * kPanelWidth, right.columns - 1);
      panels[i] = right.data + first / kPanelWidth * right.stride;
    }

    Tile<kRows, kPanels> tile;
    for (size_t piece = 0; piece < pieces; ++piece) {
      const float* const* starts = left.starts + piece * left.pieceStride;
      if (starts[0] != left.padding || !allEqual(starts, kRows)) {
        std::array<const float*, kRows> rows{};
#pragma unroll
        for (size_t i = 0; i < kRows; ++i) rows[i] = starts[i] + left.offset;
        tile.accumulate(rows, panels, left.length);
      }
#pragma unroll
      for (const float*& panel : panels) panel += left.length * kPanelWidth;
    }

    if (column + kColumns <= right.columns) {
      tile.finish(to, column, clamps);
    } else {
      std::array<float, kRows * kColumns> edge;
      tile.storeTo(edge.data(), kColumns);
#pragma nounroll
      for (size_t row = 0; row < kRows; ++row) {
        simd::finishRow(&edge[row * kColumns], right.columns - column, to.from(row, column));
      }
    }
  }
}

using Microkernel = void (*)(const RowTable&, const Panels&, const Destination&);

/// By the number of rows, less one. V8 optimises only a function that returns and is called again,
/// so these are reached through pointers, which keeps them from being inlined into a long loop.
constexpr auto kMicrokernels = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
  return std::array<Microkernel, kTileRows>{multiplyRows<kIndex + 1>...};
}(std::make_index_sequence<kTileRows>());

/// Rows are shared evenly among as few tiles as hold them, since a tile of one or two is slow.
size_t nextTileRows(size_t rows) {
  const size_t tiles = (rows + kTileRows - 1) / kTileRows;
  return tiles >= kTileRows ? kTileRows : (rows + tiles - 1) / tiles;
}

}  // namespace

size_t gemmTileRows() { return kTileRows; }

void gemm(size_t rows, const RowTable& left, const Panels& right, const Destination& destination) {
  RowTable tile = left;
  for (size_t row = 0, count = 0; row < rows; row += count) {
    count = nextTileRows(rows - row);
    tile.starts = left.starts + row;
    kMicrokernels[count - 1](tile, right, destination.from(row, 0));
  }
}

void gemm(size_t rows, size_t depth, const float* left, size_t leftStride, const Panels& right,
          const Destination& destination) {
  std::array<const float*, kTileRows> starts{};
  const RowTable tile{.starts = starts.data(), .length = depth};
  for (size_t row = 0, count = 0; row < rows; row += count) {
    count = nextTileRows(rows - row);
    for (size_t i = 0; i < count; ++i) starts[i] = left + (row + i) * leftStride;
    kMicrokernels[count - 1](tile, right, destination.from(row, 0));
  }
}

}  // namespace heddle::cpu
