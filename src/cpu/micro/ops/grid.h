// The microkernels of GridSample. They work on runs of points, with a point in each lane.
#pragma once

#include <cstddef>
#include <cstdint>

namespace heddle::cpu {

inline constexpr size_t kGridPoints = 128;

/// One tap of each point: the offset of an element, and its weight.
struct GridTaps {
  uint32_t offsets[kGridPoints];
  double weights[kGridPoints];
};

struct GridMode {
  enum class Padding : uint8_t { Zeros, Border, Reflection };

  /// Along each axis: 1 for the nearest element, 2 for a linear sample and 4 for a cubic one.
  size_t taps;
  Padding padding;
  bool alignsCorners;
};

/// Fills `mode.taps` tables for an axis that is not empty. The points' coordinates lie `step`
/// apart. A tap outside the axis has the weight 0, and every tap of a NaN has the weight NaN.
void findGridTaps(const GridMode& mode, const double* coordinates, size_t step, size_t length,
                  size_t stride, GridTaps* taps);

/// Adds the offsets of two axes' taps, and multiplies their weights. `both` may be one of them.
void joinGridTaps(const GridTaps& first, const GridTaps& second, GridTaps& both);

/// The channels of an image, and the first `points` samples of each. Strides are in elements.
struct GridChannels {
  size_t count;
  size_t points;
  size_t inputStride;
  size_t outputStride;
};

/// Adds each point's tap to its samples, or starts them with it. A weight of zero adds nothing,
/// even for an infinity or a NaN.
void addGridTaps(const GridTaps& taps, const GridChannels& channels, bool starts,
                 const float* input, float* output);

}  // namespace heddle::cpu
