// Weighted sums along one axis of a float32 array: the inner loop of every interpolation.
#pragma once

#include <cstddef>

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

}  // namespace heddle::cpu
