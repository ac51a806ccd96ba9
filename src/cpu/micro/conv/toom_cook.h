// The transforms of Toom-Cook filtering along one axis, which gives 15 - r outputs of a filter with
// r taps from 16 multiplications.
//
// A patch of 14 inputs and the taps are each transformed to 16 points, and multiplied point by
// point. The products are transformed back to a run of outputs. Summed over channels, the
// multiplications at each point are a matrix product.
#pragma once

#include <cstddef>
#include <span>

#include "cpu/micro/destination.h"

namespace heddle::cpu {

inline constexpr size_t kToomCookPatch = 14;
inline constexpr size_t kToomCookPoints = 16;
/// The points that one call of a forward transform gives.
inline constexpr size_t kToomCookQuartet = 4;
/// The forward transforms take at least so many elements.
inline constexpr size_t kToomCookBundle = 8;
/// The most that the transform back takes.
inline constexpr size_t kToomCookBand = 32;

/// For each point, a run of `count` elements.
struct ToomCookPoints {
  float* data = nullptr;
  size_t stride = 0;
  size_t count = 0;
};

/// Gives all the points. `pixels` points to each pixel of the patch.
void toomCookInput(const float* const* pixels, ToomCookPoints to);

/// Gives the quartet from `point` on. `taps` points to the weights of each tap, and may be empty.
void toomCookWeights(std::span<const float* const> taps, size_t point, ToomCookPoints to);

/// Gives the first `outputs` of a run, each as a row of the destination. It overwrites a whole band
/// of each point, of which whole vectors have to be set. Returns false if a sum may not be finite.
bool toomCookOutput(ToomCookPoints from, size_t outputs, const Destination& destination);

}  // namespace heddle::cpu
