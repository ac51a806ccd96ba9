#include "cpu/micro/conv/depthwise.h"

#include <algorithm>
#include <array>

#include "cpu/micro/finish.h"

namespace heddle::cpu {
namespace {

using simd::F32x4;
using Sums = std::array<F32x4, kDepthwisePixels>;

static_assert(kDepthwiseBundle == simd::kLanes);

/// Adds one row of the kernel. Each input is loaded once, and serves every pixel that sees it.
template <size_t kWidth, size_t kStride>
[[gnu::always_inline]] inline void addRow(Sums& sums, const float* const* inputs, size_t channel,
                                          const float* weights) {
#pragma unroll
  for (size_t pixel = 0; pixel < kDepthwisePixels; ++pixel) {
#pragma unroll
    for (size_t tap = 0; tap < kWidth; ++tap) {
      sums[pixel] = simd::multiplyAdd(simd::load(inputs[pixel * kStride + tap] + channel),
                                      simd::load(weights + tap * kDepthwiseBundle), sums[pixel]);
    }
  }
}

/// One group of pixels, through all the channels.
template <size_t kWidth, size_t kStride>
void convolveGroup(const DepthwiseGroup& given, const Destination& destination) {
  // Copies, which the compiler knows that no store changes.
  const DepthwiseGroup group = given;
  const Destination to = destination;
  const F32x4 low = simd::splat(to.low);
  const F32x4 high = simd::splat(to.high);
  // Pixels beyond the last stand in its place, and are stored before it. That spares the branches.
  std::array<size_t, kDepthwisePixels> rows{};
#pragma unroll
  for (size_t pixel = 0; pixel < kDepthwisePixels; ++pixel) {
    rows[pixel] = std::min(pixel, group.pixels - 1) * to.resultStride;
  }

  const float* bundle = group.weights;
  for (size_t next = 0; next < group.channels; next += kDepthwiseBundle) {
    const size_t channel = std::min(next, group.channels - kDepthwiseBundle);
    Sums sums;
    sums.fill(simd::biasAt(to, channel));
    const float* const* inputs = group.table;
    const float* weights = bundle;
#pragma nounroll
    for (size_t left = group.rows; left > 0; --left) {
      addRow<kWidth, kStride>(sums, inputs, channel, weights);
      inputs += group.rowStride;
      weights += kWidth * kDepthwiseBundle;
    }
    bundle += group.weightStride;

    if (to.residual != nullptr) {
#pragma unroll
      for (size_t pixel = 0; pixel < kDepthwisePixels; ++pixel) {
        sums[pixel] += simd::load(to.residual + channel + rows[pixel]);
      }
    }
#pragma unroll
    for (size_t pixel = kDepthwisePixels; pixel-- > 0;) {
      simd::store(to.result + channel + rows[pixel],
                  simd::atMost(simd::atLeast(sums[pixel], low), high));
    }
  }
}

}  // namespace

DepthwiseMicrokernel depthwiseMicrokernel(size_t width, size_t stride) {
  if (width == 1 && stride == 1) return convolveGroup<1, 1>;
  if (width == 3 && stride == 1) return convolveGroup<3, 1>;
  if (width == 3 && stride == 2) return convolveGroup<3, 2>;
  if (width == 5 && stride == 1) return convolveGroup<5, 1>;
  if (width == 5 && stride == 2) return convolveGroup<5, 2>;
  if (width == 7 && stride == 1) return convolveGroup<7, 1>;
  if (width == 7 && stride == 2) return convolveGroup<7, 2>;
  return nullptr;
}

}  // namespace heddle::cpu
