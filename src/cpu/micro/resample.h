// Weighted sums along one axis of a float32 array: the inner loop of every interpolation.
#pragma once

#include <cstddef>
#include <cstdint>

namespace heddle::cpu {

/// One term of a sample: a position along the input's axis, and its weight.
struct Tap {
  size_t position;
  double weight;
};

/// Maps an array of [outer, any, inner] to one of [outer, samples, inner].
struct Resampling {
  /// Sample `i` is the sum over the taps from `starts[i]` up to `starts[i + 1]`.
  const Tap* taps;
  const size_t* starts;
  size_t samples;
  /// The value of a sample that has no taps.
  double fill = 0;
  /// The position at which the input begins.
  size_t origin = 0;

  size_t outer = 1;
  size_t inner = 1;
  /// The elements from one outer index to the next.
  size_t inputStride = 0;
  size_t outputStride = 0;
};

void resampleFloats(const Resampling& job, const float* input, float* output);

/// The same from bytes, with an inner axis of at least kLeastInnerOfBytes.
void resampleBytes(const Resampling& job, const uint8_t* input, float* output);
inline constexpr size_t kLeastInnerOfBytes = 16;

/// Rounds to the nearest byte, ties to even, and saturates. A NaN becomes 0.
void roundToBytes(const float* values, size_t count, uint8_t* bytes);

}  // namespace heddle::cpu
