#include "cpu/micro/sparse_gemm.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include "cpu/micro/finish.h"

namespace heddle::cpu {
namespace {

using namespace simd;

/// A bit for each element of a run: up to 64 adjacent ones, within one piece of a row.
using Mask = uint64_t;
constexpr size_t kRunLength = 64;
/// A slice is so many runs of the depth. Its weights take 24 KiB.
constexpr size_t kSliceRuns = 2;
constexpr size_t kStripWidth = kStripPanels * kPanelWidth;
constexpr size_t kSliceWeights = kSliceRuns * kRunLength * kStripWidth;
/// Fewer panels would be too few sums to cover the latency of a multiply-add.
constexpr size_t kFewestPanels = 4;

constexpr size_t runsIn(size_t length) { return (length + kRunLength - 1) / kRunLength; }

/// The same run of every row.
struct Run {
  /// A row's elements start at `starts[row] + offset`.
  const float* const* starts;
  size_t offset;
  size_t length;
  /// The step of the depth at which it starts.
  size_t step;
};

Run runAt(const RowTable& left, size_t index) {
  const size_t piece = index / runsIn(left.length);
  const size_t skipped = index % runsIn(left.length) * kRunLength;
  return {left.starts + piece * left.pieceStride, left.offset + skipped,
          std::min(kRunLength, left.length - skipped), piece * left.length + skipped};
}

[[gnu::noinline]] void findMasks(const Run& given, size_t rows, Mask* masks) {
  constexpr size_t kAtOnce = 4 * kLanes;
  const Run run = given;  // A copy cannot alias the masks.
  for (size_t row = 0; row < rows; ++row) {
    const float* x = run.starts[row] + run.offset;
    Mask mask = 0;
    size_t i = 0;
#pragma nounroll
    for (; i + kAtOnce <= run.length; i += kAtOnce) {
      const auto isSet = [&](size_t vector) { return load(x + i + vector * kLanes) != 0; };
      mask |= Mask{laneBits(isSet(0), isSet(1), isSet(2), isSet(3))} << i;
    }
#pragma clang loop vectorize(disable) unroll(disable)
    for (; i < run.length; ++i) mask |= Mask{x[i] != 0} << i;
    masks[row] = mask;
  }
}

/// Copies one panel's weights for a run into a strip, and tells whether all are finite.
[[gnu::noinline]] bool copyPanel(const float* panel, size_t steps, size_t stripWidth, float* to) {
  F32x4 total{};
#pragma nounroll
  for (; steps > 0; --steps, panel += kPanelWidth, to += stripWidth) {
    const F32x4 low = load(panel);
    const F32x4 high = load(panel + kLanes);
    store(to, low);
    store(to + kLanes, high);
    total += low + high;
  }
  return std::isfinite(sumOfLanes(total));
}

/// Some runs, with their masks and their weights in a strip.
struct Slice {
  std::array<Run, kSliceRuns> runs;
  size_t count;
  size_t rows;
  /// For each run, one for each row.
  const Mask* masks;
  const float* weights;
  bool isFirst;
  /// Where the sums go after the last slice. It is null for any other.
  const Destination* to;
  size_t columns;
};

/// Between slices, `totals` holds the sums: the width of the strip for each row.
template <size_t kPanels>
void addSlice(const Slice& slice, float* totals) {
  constexpr size_t kWidth = kPanels * kPanelWidth;
  const size_t rows = slice.rows;
  const size_t count = slice.count;
  for (size_t row = 0; row < rows; ++row, totals += kWidth) {
    std::array<F32x4, kWidth / kLanes> sums{};
    if (!slice.isFirst) {
#pragma unroll
      for (size_t i = 0; i < sums.size(); ++i) sums[i] = load(totals + i * kLanes);
    }
#pragma nounroll
    for (size_t run = 0; run < count; ++run) {
      const float* x = slice.runs[run].starts[row] + slice.runs[run].offset;
      const float* weights = slice.weights + run * kRunLength * kWidth;
#pragma nounroll
      for (Mask mask = slice.masks[run * rows + row]; mask != 0; mask &= mask - 1) {
        const auto step = static_cast<size_t>(std::countr_zero(mask));
        const F32x4 factor = splat(x[step]);
        const float* line = weights + step * kWidth;
#pragma unroll
        for (size_t i = 0; i < sums.size(); ++i) {
          sums[i] = multiplyAdd(factor, load(line + i * kLanes), sums[i]);
        }
      }
    }
    if (slice.to != nullptr && slice.columns == kWidth) {
      finishVectors(sums, slice.to->from(row, 0));
      continue;
    }
#pragma unroll
    for (size_t i = 0; i < sums.size(); ++i) store(totals + i * kLanes, sums[i]);
    if (slice.to != nullptr) finishRow(totals, slice.columns, slice.to->from(row, 0));
  }
}

/// By the number of panels, from kFewestPanels on.
constexpr std::array kSliceAdders{addSlice<4>, addSlice<5>, addSlice<6>};

/// The parts of the scratch.
struct Room {
  Room(std::byte* scratch, size_t rows)
      : weights(reinterpret_cast<float*>(scratch)),
        sums(weights + kSliceWeights),
        masks(reinterpret_cast<Mask*>(sums + rows * kStripWidth)) {}

  float* weights;
  float* sums;
  Mask* masks;
};

/// Gives up, having stored nothing, if a weight is not finite.
bool multiplyStrip(size_t rows, const RowTable& left, const Panels& strip, const Destination& to,
                   const Room& room) {
  const size_t last = panelsFor(strip.columns) - 1;
  const size_t panels = std::max(last + 1, kFewestPanels);
  const size_t width = panels * kPanelWidth;
  const size_t runs = left.pieces * runsIn(left.length);
  for (size_t first = 0; first < runs; first += kSliceRuns) {
    Slice slice{.count = std::min(kSliceRuns, runs - first),
                .rows = rows,
                .masks = room.masks + first * rows,
                .weights = room.weights,
                .isFirst = first == 0,
                .to = first + kSliceRuns >= runs ? &to : nullptr,
                .columns = strip.columns};
#pragma nounroll
    for (size_t i = 0; i < slice.count; ++i) {
      const Run& run = slice.runs[i] = runAt(left, first + i);
      // Past the last panel, that one is copied again and the sums are dropped.
#pragma nounroll
      for (size_t panel = 0; panel < panels; ++panel) {
        const float* from =
            strip.data + std::min(panel, last) * strip.stride + run.step * kPanelWidth;
        float* place = room.weights + i * kRunLength * width + panel * kPanelWidth;
        if (!copyPanel(from, run.length, width, place)) return false;
      }
    }
    kSliceAdders[panels - kFewestPanels](slice, room.sums);
  }
  return true;
}

}  // namespace

bool looksSparse(std::span<const float> elements) {
  constexpr size_t kSamples = 64;
  // The two methods are about as quick where a third of the elements are zero.
  constexpr int kFewestZeros = kSamples * kLanes * 3 / 8;
  if (elements.size() < kLanes) return false;
  I32x4 zeros{};
#pragma nounroll
  for (uint32_t i = 0; i < kSamples; ++i) {
    // Multiples of the golden ratio spread evenly, and never fall in step with rows or channels.
    const uint32_t fraction = i * 0x9E3779B9U;
    zeros -= load(&elements[uint64_t{fraction} * (elements.size() - kLanes) >> 32]) == 0;
  }
  return __builtin_reduce_add(zeros) >= kFewestZeros;
}

size_t sparseGemmBytes(size_t rows, size_t pieces, size_t length) {
  return (kSliceWeights + rows * kStripWidth) * sizeof(float) +
         rows * pieces * runsIn(length) * sizeof(Mask);
}

void sparseGemm(size_t rows, const RowTable& left, const Panels& right,
                const Destination& destination, std::byte* scratch) {
  const Room room(scratch, rows);
  for (size_t run = 0; run < left.pieces * runsIn(left.length); ++run) {
    findMasks(runAt(left, run), rows, room.masks + run * rows);
  }
  for (size_t column = 0; column < right.columns;) {
    const size_t rest = right.columns - column;
    const size_t strips = (rest + kStripWidth - 1) / kStripWidth;
    const size_t panels = (panelsFor(rest) + strips - 1) / strips;
    const Panels strip{right.data + column / kPanelWidth * right.stride, right.stride,
                       std::min(panels * kPanelWidth, rest)};
    const Destination to = destination.from(0, column);
    if (!multiplyStrip(rows, left, strip, to, room)) gemm(rows, left, strip, to);
    column += strip.columns;
  }
}

}  // namespace heddle::cpu
