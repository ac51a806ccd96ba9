// The inner loops of the gradients of channels-last convolutions and pools.
#pragma once

#include <cstddef>
#include <span>

namespace heddle::cpu {

/// Some pixels of a convolution's result, and the windows that they came from.
struct WindowBatch {
  /// The first element of each window. There is at least one.
  std::span<const float* const> windows;
  /// A panel of the pixels' gradients, as in micro/gemm.h.
  const float* panel;
};

/// Adds to `sums`, which is rows of kPanelWidth, the products of the panel with the elements of the
/// windows from `offset` on.
using WeightSumLoop = void (*)(const WindowBatch& batch, size_t offset, float* sums);

/// For so many adjacent elements, at most gemmTileRows(). Each meets every column, and gives a row.
WeightSumLoop outerProductLoop(size_t rows);

/// Each of kPanelWidth adjacent elements meets its own column, and they give one row.
void addDepthwiseProducts(const WindowBatch& batch, size_t offset, float* sums);

/// The windows of a pool on one image, and some adjacent channels. Distances are in elements.
struct PoolWindows {
  /// The taps of window `i` are those from `starts[i]` up to `starts[i + 1]`.
  std::span<const size_t> starts;
  const size_t* taps;
  size_t channels;
  /// From one window's gradient to the next.
  size_t step;
};

/// Adds each window's gradient to `result` at its first maximum or NaN in `image`. If that is null,
/// adds it at every tap.
void spreadPoolGradient(const PoolWindows& windows, const float* image, const float* gradient,
                        float* result);

}  // namespace heddle::cpu
