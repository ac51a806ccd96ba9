// Interpolation as tables of taps. An operator works out where its samples lie once, and applies
// the table to every channel.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/dtype.h"
#include "cpu/micro/resample.h"

namespace heddle::cpu {

/// The weight of an element at this distance from a sample. `a` is the cubic's slope at 1.
double linearWeight(double distance);
double cubicWeight(double distance, double a);

/// The taps of a run of samples.
class TapTable {
 public:
  /// Adds to the sample under construction. A weight of zero adds nothing, so that an infinity
  /// or NaN spreads only to the samples that depend on it.
  void add(size_t position, double weight);
  /// Adds every combination of one tap from each axis of a row-major array with these lengths.
  void addProduct(std::span<const std::vector<Tap>> axes, std::span<const int64_t> lengths,
                  Tap outer = {0, 1});
  void endSample() { starts_.push_back(taps_.size()); }
  void clear();

  size_t samples() const { return starts_.size() - 1; }

  /// The taps of the samples from `first` up to `last`.
  std::span<const Tap> taps(size_t first, size_t last) const {
    return std::span(taps_).subspan(starts_[first], starts_[last] - starts_[first]);
  }

  /// A job for those samples, on arrays of one axis until it is told otherwise.
  Resampling job(size_t first, size_t last) const {
    return {.taps = taps_.data(), .starts = starts_.data() + first, .samples = last - first};
  }

 private:
  std::vector<Tap> taps_;
  std::vector<size_t> starts_{0};
};

/// For any numeric dtypes, and quick from float32 to float32. The others are summed in float64.
void resample(const Resampling& job, DType from, const void* input, DType to, void* output);

}  // namespace heddle::cpu
