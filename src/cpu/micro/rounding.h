// Rounds a block of weights to integers of a few bits, for a panel of output channels at once.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "cpu/micro/gemm.h"

namespace heddle::cpu {

inline constexpr size_t kLargestBlock = 256;

/// Arrays with an element for each channel are laid out as a panel is: see gemm.h.
struct WeightBlock {
  size_t length = 0;
  int bits = 4;
  /// Otherwise the zero point is the middle of the range.
  bool choosesZeroPoints = false;
  const float* weights = nullptr;
  /// For each of the `length` steps, what a squared error costs.
  const float* costs = nullptr;
  /// Null, or a matrix above whose diagonal [i][j] says how much of the error at step j is made up
  /// for at step i.
  const float* feedback = nullptr;
  size_t feedbackStride = 0;
  /// With `feedback`, what each step has to make up for from other blocks.
  const float* carried = nullptr;
  size_t carriedStride = 0;
};

struct RoundedBlock {
  std::array<int32_t, kLargestBlock * kPanelWidth> integers;
  std::array<int32_t, kPanelWidth> zeroPoints;
  /// Float16 holds each exactly, unless it is below 2^-20 or too large.
  std::array<float, kPanelWidth> scales;
  /// The cost of the errors, and what rounding every weight to zero would have cost.
  float loss;
  float energy;
};

/// Rounds from the last step to the first. `errors` receives each weight less what it became.
void roundBlock(const WeightBlock& block, RoundedBlock& rounded, float* errors);

}  // namespace heddle::cpu
