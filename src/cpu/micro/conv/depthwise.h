// Depthwise convolution of a few adjacent channels-last pixels, vectorised across the channels.
#pragma once

#include <cstddef>

#include "cpu/micro/destination.h"

namespace heddle::cpu {

/// Channels are taken this many at a time, and there must be at least so many. If their number is
/// no multiple of it, the last bundle overlaps the one before.
inline constexpr size_t kDepthwiseBundle = 4;

/// The pixels that are computed together, sharing their loads. With the weights of a kernel seven
/// wide, that fills V8's registers.
inline constexpr size_t kDepthwisePixels = 7;

struct DepthwiseGroup {
  /// Pointers to input pixels, in `rows` rows of `rowStride`. A microkernel of some width and
  /// stride reads, for pixel `p`, that many from column `p * stride` on. The table must reach far
  /// enough for kDepthwisePixels, however few `pixels` are wanted.
  const float* const* table = nullptr;
  size_t rows = 0;
  size_t rowStride = 0;
  size_t pixels = 0;
  size_t channels = 0;
  /// For each bundle, `weightStride` apart: a vector for each tap of each row.
  const float* weights = nullptr;
  size_t weightStride = 0;
};

/// Each pixel is a row of the destination, whose two strides are equal.
using DepthwiseMicrokernel = void (*)(const DepthwiseGroup&, const Destination&);

/// Null if there is none. There is one for a width and stride of 1, which serves every kernel if
/// each tap has a row of the table.
DepthwiseMicrokernel depthwiseMicrokernel(size_t width, size_t stride);

}  // namespace heddle::cpu
