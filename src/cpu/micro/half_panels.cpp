#include "cpu/micro/half_panels.h"

#include <algorithm>
#include <array>
#include <bit>

#include "cpu/micro/finish.h"
#include "cpu/micro/gemm.h"
#include "cpu/micro/math.h"
#include "cpu/micro/panel_streams.h"
#include "cpu/micro/steps.h"

namespace heddle::cpu {
namespace {

using namespace simd;

constexpr float kScale = 0x1p102F;
/// The bits of a float32 that a code holds.
constexpr uint32_t kCodeBits = 0x8FFFE000;

/// A row of a panel holds its two vectors interleaved, so that either lies in the upper halves of
/// the lanes of one load.
constexpr size_t placeOf(size_t column) { return column % kLanes * 2 + column / kLanes; }

/// The first or second vector of a panel's row, divided by kScale. `before` is the code before that
/// panel, since only an offset that is not negative can be part of a load.
[[gnu::always_inline]] inline F32x4 decoded(const uint16_t* before, size_t row, size_t vector,
                                            I32x4 mask) {
  return std::bit_cast<F32x4>(load<I32x4>(before + row * kPanelWidth + vector) >> 3 & mask);
}

[[gnu::always_inline]] inline I32x4 codeMask() {
  return std::bit_cast<I32x4>(constant(std::bit_cast<float>(kCodeBits)));
}

/// `streams` has the code before each panel. Scaling the vector takes a quarter of the
/// multiplications that scaling the weights does, and gives the same products unless an element
/// overflows.
template <bool kScalesVector>
[[gnu::noinline]] StreamSums multiplyCodes(const float* vector, size_t depth,
                                           PanelStreams<uint16_t> streams) {
  const I32x4 mask = codeMask();
  const F32x4 scale = constant(kScale);
  return sumStreams<kScalesVector ? 4 : 2>(
      vector, depth, streams,
      [&](float element) { return kScalesVector ? splat(element) * scale : splat(element); },
      [&](const uint16_t* before, size_t half) {
        const F32x4 weights = decoded(before, 0, half, mask);
        return kScalesVector ? weights : weights * scale;
      });
}

bool allFinite(const StreamSums& sums) {
  F32x4 zeros{};
  for (const F32x4 sum : sums) zeros += sum * 0;
  return !anyLane(zeros != 0);
}

}  // namespace

bool haveHalfCodes(const uint16_t* halves, size_t count) {
  constexpr int16_t kBitsOf128 = 0x5800;
  int16_t largest = 0;
  for (size_t i = 0; i < count; ++i) {
    largest = std::max(largest, static_cast<int16_t>(halves[i] & 0x7FFF));
  }
  return largest < kBitsOf128;
}

void encodeHalves(const float* weights, size_t count, uint16_t* codes) {
  const auto encoded = [](const float* from) {
    const auto bits = std::bit_cast<U32x4>(load(from) * (1 / kScale));
    return (bits >> 16 & 0x8000) | (bits >> 13 & 0x7FFF);
  };
#pragma nounroll
  for (size_t i = 0; i < count; i += kPanelWidth) {
    store(codes + i, encoded(weights + i) | encoded(weights + i + kLanes) << 16);
  }
}

void multiplyWhileWidening(size_t rows, size_t depth, const float* left, size_t leftStride,
                           const HalfPanels& panels, float* widened, const Destination& to) {
  const I32x4 mask = codeMask();
  const F32x4 scale = constant(kScale);
  // Past the last row, that one is read again and the sums are dropped.
  std::array<const float*, kRowsWhileWidening> starts{};
  for (size_t i = 0; i < starts.size(); ++i) starts[i] = left + std::min(i, rows - 1) * leftStride;

  for (size_t panel = 0; panel < panelsFor(panels.columns); ++panel) {
    const uint16_t* before = panels.codes + panel * panels.stride - 1;
    float* kept = widened + panel * depth * kPanelWidth;
    auto factors = starts;
    std::array<F32x4, 2 * kRowsWhileWidening> sums{};
    const auto addStep = [&](size_t step) {
      const std::array weights{decoded(before, step, 0, mask) * scale,
                               decoded(before, step, 1, mask) * scale};
#pragma unroll
      for (size_t i = 0; i < sums.size(); ++i) {
        sums[i] = multiplyAdd(splat(factors[i / 2][step]), weights[i % 2], sums[i]);
      }
      store(kept + step * kPanelWidth, weights[0]);
      store(kept + step * kPanelWidth + kLanes, weights[1]);
    };
    forEachStep<4>(depth, addStep, [&](size_t steps) {
      before += steps * kPanelWidth;
      kept += steps * kPanelWidth;
#pragma unroll
      for (const float*& row : factors) row += steps;
    });
    const size_t column = panel * kPanelWidth;
    const auto results = std::bit_cast<std::array<float, kRowsWhileWidening * kPanelWidth>>(sums);
#pragma nounroll
    for (size_t row = 0; row < rows; ++row) {
      finishRow(&results[row * kPanelWidth], std::min(kPanelWidth, panels.columns - column),
                to.from(row, column));
    }
  }
}

void widenColumn(const HalfPanels& panels, size_t column, size_t depth, float* widened) {
  const uint16_t* codes =
      panels.codes + column / kPanelWidth * panels.stride + placeOf(column % kPanelWidth);
#pragma clang loop vectorize(disable) unroll(disable)
  for (size_t step = 0; step < depth; ++step) {
    const auto code = static_cast<uint32_t>(static_cast<int16_t>(codes[step * kPanelWidth]));
    widened[step] = std::bit_cast<float>(code << 13 & kCodeBits) * kScale;
  }
}

void vectorTimesHalfPanels(const float* vector, size_t depth, const HalfPanels& panels,
                           const Destination& to) {
  streamPanels(panels.codes - 1, panels.stride, panels.columns, to, [&](auto streams) {
    const StreamSums sums = multiplyCodes<true>(vector, depth, streams);
    return allFinite(sums) ? sums : multiplyCodes<false>(vector, depth, streams);
  });
}

}  // namespace heddle::cpu
