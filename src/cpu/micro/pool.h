// The inner loops of pools. Channels are last, so each tap of a window is a contiguous vector.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace heddle::cpu {

/// Neighbouring windows that have the same taps inside the input. Distances are in elements.
struct PoolRun {
  /// Where each tap of the first window lies.
  std::span<const size_t> taps;
  size_t windows;
  /// From one window to the next. The results are adjacent.
  size_t step;
  size_t channels;
  /// What a sum is divided by.
  double divisor;
};

using PoolLoop = void (*)(PoolRun run, const void* input, void* output);

/// A NaN wins. A window without taps gives the least value of the type.
void maxPoolF32(PoolRun run, const void* input, void* output);
void maxPoolI8(PoolRun run, const void* input, void* output);
void maxPoolU8(PoolRun run, const void* input, void* output);

/// For windows of one channel, with at least one tap. Also gives where each largest element lies in
/// the input. Of equal elements, and of NaNs, the first wins.
void argMaxPoolF32(const PoolRun& run, const float* input, float* output, int64_t* offsets);

void sumPoolF32(PoolRun run, const void* input, void* output);

}  // namespace heddle::cpu
