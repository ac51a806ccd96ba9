#include "cpu/micro/image_gradients.h"

#include <algorithm>
#include <array>

#include "cpu/micro/gemm.h"
#include "cpu/micro/simd.h"

namespace heddle::cpu {
namespace {

using simd::F32x4;
using simd::I32x4;
using simd::kLanes;

constexpr size_t kPanelVectors = kPanelWidth / kLanes;

/// `factor(elements, i)` is what multiplies the panel in sum `i`.
template <size_t kRows>
[[gnu::always_inline]] inline void addProducts(const WindowBatch& batch, size_t offset, float* to,
                                               auto factor) {
  std::array<F32x4, kRows * kPanelVectors> sums{};
  const auto addStep = [&](const float* window, const float* panel) __attribute__((always_inline)) {
#pragma unroll
    for (size_t i = 0; i < sums.size(); ++i) {
      sums[i] = simd::multiplyAdd(factor(window + offset, i),
                                  simd::load(panel + i % kPanelVectors * kLanes), sums[i]);
    }
  };
  // Unrolled with an exit after each step, for the reasons that micro/steps.h gives.
  constexpr size_t kSteps = 4;
  const float* const* windows = batch.windows.data();
  const float* panel = batch.panel;
  [&]() __attribute__((always_inline)) {
#pragma nounroll
    for (size_t left = batch.windows.size();; left -= kSteps) {
#pragma unroll
      for (size_t step = 0; step < kSteps; ++step) {
        addStep(windows[step], panel + step * kPanelWidth);
        if (left == step + 1) return;
      }
      windows += kSteps;
      panel += kSteps * kPanelWidth;
    }
  }();
#pragma unroll
  for (size_t i = 0; i < sums.size(); ++i) {
    simd::store(to + i * kLanes, simd::load(to + i * kLanes) + sums[i]);
  }
}

template <size_t kRows>
void addOuterProducts(const WindowBatch& batch, size_t offset, float* sums) {
  addProducts<kRows>(batch, offset, sums, [](const float* elements, size_t i) {
    return simd::splat(elements[i / kPanelVectors]);
  });
}

/// One window, for `kVectors` vectors of channels, from `channel` on, of so many `lanes`.
template <size_t kVectors>
[[gnu::always_inline]] inline void spreadWindow(std::span<const size_t> taps, const float* image,
                                                const float* gradient, float* result,
                                                size_t channel, size_t lanes) {
  const auto load = [&](const float* from, size_t v) {
    from += channel;
    return lanes == kLanes ? simd::load(from + v * kLanes) : simd::loadPartial(from, lanes);
  };
  const auto add = [&](float* to, size_t v, I32x4 bits) {
    const F32x4 sum = load(to, v) + std::bit_cast<F32x4>(bits);
    to += channel;
    lanes == kLanes ? simd::store(to + v * kLanes, sum) : simd::storePartial(to, sum, lanes);
  };
  std::array<I32x4, kVectors> unclaimed;
  for (size_t v = 0; v < kVectors; ++v) unclaimed[v] = std::bit_cast<I32x4>(load(gradient, v));
  if (image == nullptr) {
    for (const size_t tap : taps) {
      for (size_t v = 0; v < kVectors; ++v) add(result + tap, v, unclaimed[v]);
    }
    return;
  }

  // As in the pool itself, a NaN sets every bit. Then no number equals the maximum.
  const auto isNan = [](F32x4 x) { return x != x; };  // NOLINT(misc-redundant-expression)
  std::array<F32x4, kVectors> largest;
  for (size_t v = 0; v < kVectors; ++v) largest[v] = load(image + taps[0], v);
  for (const size_t tap : taps.subspan(1)) {
    for (size_t v = 0; v < kVectors; ++v) {
      const F32x4 x = load(image + tap, v);
      largest[v] =
          std::bit_cast<F32x4>(std::bit_cast<I32x4>(simd::atLeast(largest[v], x)) | isNan(x));
    }
  }
  for (const size_t tap : taps) {
    for (size_t v = 0; v < kVectors; ++v) {
      const F32x4 x = load(image + tap, v);
      const I32x4 claimed = unclaimed[v] & ((x == largest[v]) | isNan(x));
      add(result + tap, v, claimed);
      unclaimed[v] ^= claimed;
    }
  }
}

}  // namespace

WeightSumLoop outerProductLoop(size_t rows) {
  constexpr std::array<WeightSumLoop, 6> kLoops{addOuterProducts<1>, addOuterProducts<2>,
                                                addOuterProducts<3>, addOuterProducts<4>,
                                                addOuterProducts<5>, addOuterProducts<6>};
  return kLoops[rows - 1];
}

void addDepthwiseProducts(const WindowBatch& batch, size_t offset, float* sums) {
  addProducts<1>(batch, offset, sums,
                 [](const float* elements, size_t i) { return simd::load(elements + i * kLanes); });
}

void spreadPoolGradient(const PoolWindows& windows, const float* image, const float* gradient,
                        float* result) {
  const size_t channels = windows.channels;
  for (size_t i = 0; i + 1 < windows.starts.size(); ++i, gradient += windows.step) {
    const std::span taps(windows.taps + windows.starts[i], windows.taps + windows.starts[i + 1]);
    if (taps.empty()) continue;
    size_t channel = 0;
    for (; channel + 4 * kLanes <= channels; channel += 4 * kLanes) {
      spreadWindow<4>(taps, image, gradient, result, channel, kLanes);
    }
    for (; channel < channels; channel += kLanes) {
      spreadWindow<1>(taps, image, gradient, result, channel, std::min(kLanes, channels - channel));
    }
  }
}

}  // namespace heddle::cpu
