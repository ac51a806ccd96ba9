// One row times packed weights, of float32 or float16. It reads each weight once, so it waits for
// memory, and that gives the most to two long streams: the two halves of the panels.
#pragma once

#include <algorithm>
#include <array>

#include "cpu/micro/finish.h"
#include "cpu/micro/gemm.h"
#include "cpu/micro/steps.h"

namespace heddle::cpu::simd {

inline constexpr size_t kPanelStreams = 2;

/// A panel of each stream, and the sums of their columns.
template <class Weight>
using PanelStreams = std::array<const Weight*, kPanelStreams>;
using StreamSums = std::array<F32x4, kPanelStreams * kPanelWidth / kLanes>;

/// Sums `factorOf(element)` times `weightsOf(row, half)`, for each element of the vector and each
/// half of a panel's row. Odd and even steps have their own sums, so that none waits for the last.
template <size_t kSteps, class Weight>
[[gnu::always_inline]] inline StreamSums sumStreams(const float* vector, size_t depth,
                                                    PanelStreams<Weight> streams, auto factorOf,
                                                    auto weightsOf) {
  static_assert(kSteps % 2 == 0);
  std::array<StreamSums, 2> sums{};
  const auto addStep = [&](size_t step) {
    const F32x4 factor = factorOf(vector[step]);
#pragma unroll
    for (size_t i = 0; i < sums[0].size(); ++i) {
      F32x4& sum = sums[step % 2][i];
      sum = multiplyAdd(factor, weightsOf(streams[i / 2] + step * kPanelWidth, i % 2), sum);
    }
  };
  forEachStep<kSteps>(depth, addStep, [&](size_t steps) {
    vector += steps;
#pragma unroll
    for (const Weight*& stream : streams) stream += steps * kPanelWidth;
  });
#pragma unroll
  for (size_t i = 0; i < sums[0].size(); ++i) sums[0][i] += sums[1][i];
  return sums[0];
}

/// Stores the sums that `multiply(streams)` gives, for all panels. If their number is odd, the last
/// is read twice, so that a column's sum never depends on which others come with it.
template <class Weight>
[[gnu::always_inline]] inline void streamPanels(const Weight* panels, size_t stride, size_t columns,
                                                const Destination& to, auto multiply) {
  const size_t count = panelsFor(columns);
  const size_t run = (count + kPanelStreams - 1) / kPanelStreams;
  for (size_t first = 0; first < run; ++first) {
    PanelStreams<Weight> streams{};
    for (size_t i = 0; i < kPanelStreams; ++i) {
      streams[i] = panels + std::min(first + i * run, count - 1) * stride;
    }
    const auto sums =
        std::bit_cast<std::array<float, kPanelStreams * kPanelWidth>>(multiply(streams));
#pragma nounroll
    for (size_t i = 0, panel = first; panel < count; ++i, panel += run) {
      const size_t column = panel * kPanelWidth;
      finishRow(&sums[i * kPanelWidth], std::min(kPanelWidth, columns - column),
                to.from(0, column));
    }
  }
}

}  // namespace heddle::cpu::simd
