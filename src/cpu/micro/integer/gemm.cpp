#include "cpu/micro/integer/gemm.h"

#include "cpu/micro/integer/rows.h"
#include "cpu/micro/steps.h"

namespace heddle::cpu {
namespace {

using namespace simd;

/// Whole groups from `firstRow` up to `lastRow`, or a single row, by as many panels as a
/// microkernel takes.
struct Strip {
  std::byte* packedRows;
  size_t firstRow;
  size_t lastRow;
  size_t steps;
  const int8_t* panels;
  /// The columns from one of those panels to the next.
  size_t spacing;
  const int32_t* columnSums;
  bool signedDot;
  int32_t* sums;
  size_t stride;
  /// Room for two vectors for each step, and two more.
  U16x8* spare;

  size_t panelBytes() const { return spacing * steps * kStepDepth; }
};

/// Calls `visit(left, panel, step)` for each of at least one step. `left(i)` is that step of
/// `lefts[i]`, and `panel(p)` that of a panel. `step` is as in micro/steps.h.
template <size_t kLeftStepBytes, size_t kPanels, size_t kPanelStepBytes = kStepBytes, size_t kLefts>
[[gnu::always_inline]] inline void visitSteps(std::array<uint8_t*, kLefts> lefts,
                                              const int8_t* first, size_t panelBytes, size_t steps,
                                              auto visit) {
  std::array<const int8_t*, kPanels> panels{};
#pragma unroll
  for (size_t p = 0; p < kPanels; ++p) panels[p] = first + p * panelBytes;
  const auto addStep = [&](size_t step) {
    visit([&](size_t i) { return lefts[i] + step * kLeftStepBytes; },
          [&](size_t p) { return panels[p] + step * kPanelStepBytes; }, step);
  };
  forEachStep<kPanels == 4 ? 1 : 4>(steps, addStep, [&](size_t done) {
#pragma unroll
    for (uint8_t*& left : lefts) left += done * kLeftStepBytes;
#pragma unroll
    for (const int8_t*& panel : panels) panel += done * kPanelStepBytes;
  });
}

/// With both operands in 16 bits, a vector holds two halves of the sums of two columns. Groups
/// share the widening of their panel.
template <size_t kRows, size_t kPanels>
void multiplyWidened(const Strip& given) {
  const Strip strip = given;  // A copy cannot alias the sums.
  constexpr size_t kRowBytes = kStepDepth * sizeof(int16_t);
  constexpr bool kWidensAhead = kRows > 1;
  const int8_t* panels = strip.panels;
  if constexpr (kWidensAhead) {
#pragma nounroll
    for (size_t step = 0; step < strip.steps; ++step, panels += kStepBytes) {
      strip.spare[2 * step] = as<U16x8>(loadWidened(panels));
      strip.spare[2 * step + 1] = as<U16x8>(loadWidened(panels + kStepBytes / 2));
    }
    panels = reinterpret_cast<const int8_t*>(strip.spare);
  }
  const auto weights = [](const int8_t* step, size_t half) {
    return kWidensAhead ? load<I16x8>(step + half * kStepBytes)
                        : loadWidened(step + half * kStepBytes / 2);
  };

  for (size_t row = strip.firstRow; row < strip.lastRow; row += kRows) {
    RowGroup& group = RowGroup::at(strip.packedRows, row, strip.steps);
    std::array<std::array<U32x4, 2>, kRows * kPanels> sums{};
    const auto add = [&](auto left, auto panel, size_t /*step*/) {
#pragma unroll
      for (size_t i = 0; i < sums.size(); ++i) {
        const auto elements = loadRepeated<uint64_t, I16x8>(left(0) + i / kPanels * kRowBytes);
        sums[i][0] += dotPairs(elements, weights(panel(i % kPanels), 0));
        sums[i][1] += dotPairs(elements, weights(panel(i % kPanels), 1));
      }
    };
    visitSteps<2 * kStepBytes, kPanels, (kWidensAhead ? 2 : 1) * kStepBytes>(
        std::array{group.prepared(strip.steps) + row % kGroupRows * kRowBytes}, panels,
        strip.panelBytes(), strip.steps, add);
#pragma unroll
    for (size_t i = 0; i < sums.size(); ++i) {
      store(strip.sums + (row + i / kPanels) * strip.stride + i % kPanels * strip.spacing,
            addNeighbours(sums[i][0], sums[i][1]));
    }
  }
}

[[gnu::always_inline]] inline U32x4 dotByteQuadsInPairs(U8x16 bytes, I8x16 weights, U32x4 sums) {
  return sums + addPairs(dotBytePairs(bytes, weights));
}

/// Sums in 32 bits, starting from minus the zero point times the sums of the columns. All the rows
/// share their zero point. They are found two at a time, since a tile may span two groups.
template <size_t kRows, size_t kPanels, U32x4 (*kDot)(U8x16, I8x16, U32x4)>
void multiplyBytes(const Strip& given) {
  constexpr size_t kSums = kRows * kPanels;
  // A single row has sums for each of a few steps in turn, so that none waits for the last.
  constexpr size_t kChains = kRows == 1 ? 4 : 1;
  const Strip strip = given;
  RowGroup& group = RowGroup::at(strip.packedRows, strip.firstRow, strip.steps);
  const uint32_t zero = group.zeroPoints[strip.firstRow % kGroupRows] - (strip.signedDot ? 128 : 0);
  std::array<U32x4, kPanels> starts{};
#pragma unroll
  for (size_t p = 0; p < kPanels; ++p)
    starts[p] -= load<U32x4>(strip.columnSums + p * strip.spacing) * zero;

  const size_t skipped = strip.signedDot ? strip.steps * kStepBytes : 0;
  int32_t* totals = strip.sums + strip.firstRow * strip.stride;
  for (size_t row = strip.firstRow; row < strip.lastRow; row += kRows) {
    std::array<uint8_t*, (kRows + 1) / 2> pairs{};
#pragma unroll
    for (size_t i = 0; i < pairs.size(); ++i) {
      const size_t first = row + 2 * i;
      pairs[i] = RowGroup::at(strip.packedRows, first, strip.steps).bytes() + skipped +
                 first % kGroupRows * kStepDepth;
    }
    std::array<std::array<U32x4, kSums>, kChains> sums{};
#pragma unroll
    for (size_t i = 0; i < kSums; ++i) sums[0][i] = starts[i % kPanels];
    const auto add = [&](auto pair, auto panel, size_t step) {
#pragma unroll
      for (size_t i = 0; i < kSums; ++i) {
        const uint8_t* left = pair(i / kPanels / 2) + i / kPanels % 2 * kStepDepth;
        U32x4& sum = sums[step % kChains][i];
        sum = kDot(loadRepeated<uint32_t, U8x16>(left), load<I8x16>(panel(i % kPanels)), sum);
      }
    };
    visitSteps<kStepBytes, kPanels>(pairs, strip.panels, strip.panelBytes(), strip.steps, add);
#pragma unroll
    for (size_t i = 0; i < kSums; ++i) {
#pragma unroll
      for (size_t chain = 1; chain < kChains; ++chain) sums[0][i] += sums[chain][i];
      store(totals + i % kPanels * strip.spacing, sums[0][i]);
      if (i % kPanels == kPanels - 1) totals += strip.stride;
    }
  }
}

/// Sums each run in 16 bits. It starts from minus what the zero point, which all rows share, adds
/// to it, and so ends at the sum that is known to fit.
void multiplyInRuns(const Strip& given) {
  constexpr size_t kPanels = 2;
  const Strip strip = given;
  const size_t panelBytes = strip.panelBytes();
  const auto zero = static_cast<uint8_t>(RowGroup::at(strip.packedRows, 0, 0).zeroPoints[0]);
  __builtin_assume(strip.steps > 0);
  // Before each step, the sums of a row of zero points.
  std::array<U16x8, kPanels> offsets{};
  U16x8* next = strip.spare;
#pragma nounroll
  for (const int8_t* step = strip.panels;; step += kStepBytes) {
    for (const U16x8& offset : offsets) *next++ = offset;
    if (step == strip.panels + strip.steps * kStepBytes) break;
    for (size_t p = 0; p < kPanels; ++p) {
      offsets[p] += dotBytePairs(U8x16{} + zero, load<I8x16>(step + p * panelBytes));
    }
  }

  for (size_t row = 0; row < strip.lastRow; row += kGroupRows) {
    RowGroup& group = RowGroup::at(strip.packedRows, row, strip.steps);
    std::array<U16x8, kGroupRows * kPanels> sums{};
    const auto total = [&](size_t i) {
      return strip.sums + (row + i / kPanels) * strip.stride + i % kPanels * strip.spacing;
    };
    const auto add = [&](auto left, auto panel, size_t /*step*/) {
#pragma unroll
      for (size_t i = 0; i < sums.size(); ++i) {
        sums[i] += dotBytePairs(loadRepeated<uint32_t, U8x16>(left(0) + i / kPanels * kStepDepth),
                                load<I8x16>(panel(i % kPanels)));
      }
    };
    const uint8_t* length = group.prepared(strip.steps);
    for (size_t step = 0, end = 0; step < strip.steps; step = end) {
      end = step + *length++;
#pragma unroll
      for (size_t i = 0; i < sums.size(); ++i) {
        sums[i] =
            strip.spare[step * kPanels + i % kPanels] - strip.spare[end * kPanels + i % kPanels];
      }
      visitSteps<kStepBytes, kPanels>(std::array{group.bytes() + step * kStepBytes},
                                      strip.panels + step * kStepBytes, panelBytes, end - step,
                                      add);
      if (step == 0) {
#pragma unroll
        for (size_t i = 0; i < sums.size(); ++i) store(total(i), addPairs(sums[i]));
        continue;
      }
#pragma unroll
      for (size_t i = 0; i < sums.size(); ++i) {
        store(total(i), load<U32x4>(total(i)) + addPairs(sums[i]));
      }
    }
  }
}

/// It is reached through a pointer for the reason that gemm.cpp gives.
struct Microkernel {
  void (*multiply)(const Strip&);
  size_t panels;
};

struct Microkernels {
  Microkernel forGroups;
  /// Memory bounds a single row, so it reads several streams.
  Microkernel forRows;
  /// Where one instruction multiplies and adds, the eight sums of a group only just cover its
  /// latency. So this one takes three groups, as two tiles of six rows.
  Microkernel forTriples{};
};

Microkernels microkernelsFor(ByteDot dot) {
  if (kHasByteDots) {
    if (dot == ByteDot::Saturating) {
      return {{multiplyInRuns, 2}, {multiplyBytes<1, 2, dotByteQuadsInPairs>, 2}};
    }
    if (dot != ByteDot::None) {
      return {{multiplyBytes<4, 2, dotByteQuads>, 2},
              {multiplyBytes<1, 2, dotByteQuads>, 2},
              {multiplyBytes<6, 2, dotByteQuads>, 2}};
    }
  }
  return {{multiplyWidened<4, 1>, 1}, {multiplyWidened<1, 4>, 4}};
}

/// How many rows are multiplied as groups.
size_t groupedRows(std::byte* packedRows, const IntegerPanels& right, size_t rows) {
  const size_t grouped = (rows + 1) / kGroupRows * kGroupRows;
  if (right.dot == ByteDot::None) return grouped;
  const uint32_t zero = RowGroup::at(packedRows, 0, 0).zeroPoints[0];
  for (size_t row = 0; row < grouped; row += kGroupRows) {
    if (anyLane(RowGroup::at(packedRows, row, stepsFor(right.depth)).zeroPoints != zero)) return 0;
  }
  return grouped;
}

void addSpills(std::byte* packedRows, const IntegerPanels& right, size_t firstColumn,
               const SumBlock& sums) {
  const auto before = [](size_t column) {
    return [=](const Spill& spill) { return spill.column < column; };
  };
  const size_t panels = (sums.columns + kPanelColumns - 1) / kPanelColumns;
  const std::span spills(
      std::ranges::partition_point(right.spills, before(firstColumn)),
      std::ranges::partition_point(right.spills, before(firstColumn + panels * kPanelColumns)));
  const size_t stride = sums.stride;
  for (size_t row = 0; row < sums.rows && !spills.empty(); row += kGroupRows) {
    RowGroup& group = RowGroup::at(packedRows, row, stepsFor(right.depth));
    const U32x4 zeros = group.zeroPoints;
    auto* totals = reinterpret_cast<uint32_t*>(sums.data) + row * stride;
#pragma nounroll
    for (const auto [column, index, weight] : spills) {
      const auto step = load<U32x4>(group.bytes() + index / kStepDepth * kStepBytes);
      const U32x4 elements = (step >> index % kStepDepth * 8) & 0xFF;
      const U32x4 products = (elements - zeros) * static_cast<uint32_t>(weight);
      for (size_t r = 0; r < kGroupRows; ++r)
        totals[r * stride + column - firstColumn] += products[r];
    }
  }
}

/// The sum of a (b - zero) is the sum of a b, less zero times the sum of a.
void subtractZeroPoints(std::byte* packedRows, size_t steps, const int32_t* zeroPoints,
                        const SumBlock& sums) {
  for (size_t row = 0; row < sums.rows; ++row) {
    const uint32_t rowSum = RowGroup::at(packedRows, row, steps).sums[row % kGroupRows];
    int32_t* totals = sums.data + row * sums.stride;
#pragma nounroll
    for (size_t column = 0; column < sums.columns; column += kLanes) {
      store(totals + column,
            load<U32x4>(totals + column) - load<U32x4>(zeroPoints + column) * rowSum);
    }
  }
}

}  // namespace

void integerGemm(std::byte* packedRows, const IntegerPanels& right, size_t firstColumn,
                 const SumBlock& sums) {
  const size_t steps = stepsFor(right.depth);
  if (steps == 0) return static_cast<void>(std::fill_n(sums.data, sums.rows * sums.stride, 0));
  RowGroup& spare = RowGroup::at(packedRows, sums.rows + kGroupRows - 1, steps);
  const auto multiply = [&](Microkernel kernel, size_t firstRow, size_t lastRow) {
    if (firstRow >= lastRow) return;
    // Each of its panels continues a stream through memory, which the processor fetches ahead.
    const size_t width = kernel.panels * kPanelColumns;
    const size_t spacing = (sums.columns + width - 1) / width * kPanelColumns;
    for (size_t done = 0; done < spacing; done += kPanelColumns) {
      const size_t column = firstColumn + done;
      kernel.multiply({packedRows, firstRow, lastRow, steps,
                       right.data + column * steps * kStepDepth, spacing, right.columnSums + column,
                       right.dot == ByteDot::Signed, sums.data + done, sums.stride,
                       reinterpret_cast<U16x8*>(&spare)});
    }
  };
  const Microkernels kernels = microkernelsFor(right.dot);
  const size_t grouped = groupedRows(packedRows, right, sums.rows);
  const size_t tripled = kernels.forTriples.multiply ? grouped - grouped % (3 * kGroupRows) : 0;
  multiply(kernels.forTriples, 0, tripled);
  multiply(kernels.forGroups, tripled, grouped);
#pragma nounroll
  for (size_t row = grouped; row < sums.rows; ++row) multiply(kernels.forRows, row, row + 1);
  if (kHasByteDots) addSpills(packedRows, right, firstColumn, sums);
  if (right.zeroPoints != nullptr) {
    subtractZeroPoints(packedRows, steps, right.zeroPoints + firstColumn, sums);
  }
}

}  // namespace heddle::cpu
