// The transforms of Winograd's minimal filtering F(4×4, 3×3), which does a quarter of the
// multiplications.
//
// A square of outputs follows from the patch of inputs around it: transform the patch and the
// kernel, multiply them point by point, and transform the products back. Summed over channels, the
// multiplications at each point are a matrix product. All counts of channels are multiples of four.
#pragma once

#include <cstddef>

#include "cpu/micro/destination.h"

namespace heddle::cpu {

inline constexpr size_t kWinogradBundle = 4;
inline constexpr size_t kWinogradTaps = 9;
/// The side of a square of outputs, and that of its patch.
inline constexpr size_t kWinogradSquare = 4;
inline constexpr size_t kWinogradPatch = 6;
inline constexpr size_t kWinogradPoints = kWinogradPatch * kWinogradPatch;

/// For each point of a patch, in row-major order, a run of channels.
struct WinogradPoints {
  float* data = nullptr;
  size_t stride = 0;
};

/// The part of a square that lies within the result.
struct WinogradSquare {
  size_t height = 0;
  size_t width = 0;
  /// The rows of the destination from one line of the square to the next.
  size_t lineStride = 0;
};

/// Gives the points of one row of the patch, `count` weights for each. `taps` holds a bundle of
/// each tap in turn, then the next bundle of each, and so on.
void winogradWeights(const float* taps, size_t count, size_t row, WinogradPoints to);

/// `pixels` points to each pixel of the patch.
void winogradInput(const float* const* pixels, size_t channels, WinogradPoints to);

void winogradOutput(WinogradPoints from, size_t channels, WinogradSquare part,
                    const Destination& destination);

}  // namespace heddle::cpu
