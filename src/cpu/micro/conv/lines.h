// Microkernels that vectorise along a line of one channel, for work with too few channels to fill
// a vector.
#pragma once

#include <cstddef>
#include <span>

namespace heddle::cpu {

/// Sums are computed in whole vectors, so up to this many elements after the end of each line are
/// read, and as many after the end of each line of sums are overwritten.
inline constexpr size_t kLineSlack = 32;

/// For each of a few outputs, a weighted sum of the same lines.
struct WeightedLines {
  const float* lines = nullptr;
  /// Where the line of each term starts, from `lines`.
  std::span<const size_t> terms;
  /// For each term, a weight for each output.
  const float* weights = nullptr;
  /// One element for each output, or null.
  const float* bias = nullptr;
  size_t outputs = 0;
  size_t length = 0;
};

/// The outputs' lines are `stride` apart.
void sumLines(const WeightedLines& work, float* sums, size_t stride);

/// Adds `count` elements that lie `fromStep` apart to as many that lie `toStep` apart.
void addLine(const float* from, size_t fromStep, float* to, size_t toStep, size_t count);

}  // namespace heddle::cpu
