#include <algorithm>
#include <bit>
#include <cmath>

#include "quantize/activations.h"

namespace heddle::quantizing {
namespace {

/// The bits of a float32 that a bin ignores.
constexpr int kIgnoredBits = 19;
constexpr size_t kBinsPerSign = size_t{1} << (31 - kIgnoredBits);
/// Clipping counts for more than rounding. Its errors all have one sign, they hit the values that
/// pooling picks, and later feeds will have larger values than calibration saw.
constexpr double kClippingCost = 4;

/// Where a bin of positive values begins.
double edgeOf(size_t bin) {
  return std::bit_cast<float>(static_cast<uint32_t>(bin) << kIgnoredBits);
}

}  // namespace

void Histogram::add(const Tensor& values) {
  counts_.resize(2 * kBinsPerSign);
  for (const uint32_t bits : values.elements<uint32_t>()) ++counts_[bits >> kIgnoredBits];
  // Every grid holds zero exactly.
  counts_[0] = counts_[kBinsPerSign] = 0;
}

/// The magnitude at which to clip the values of one sign, if the others are clipped at the given.
double Histogram::bestBound(bool isNegative, double otherBound) const {
  double total = 0;
  for (const double count : counts_) total += count;
  double best = 0;
  double leastError = INFINITY;
  // Of the values above the bound: their number, their sum and the sum of their squares.
  double clipped = 0;
  double sum = 0;
  double squares = 0;
  for (size_t bin = kBinsPerSign; bin-- > 0;) {
    const double count = counts_[bin + (isNegative ? kBinsPerSign : 0)];
    if (count == 0) continue;
    const double bound = edgeOf(bin + 1);
    const double step = (bound + otherBound) / 255;
    const double error =
        total * step * step / 12 + kClippingCost * (squares - bound * (2 * sum - bound * clipped));
    if (error < leastError) {
      leastError = error;
      best = bound;
    }
    const double value = (edgeOf(bin) + bound) / 2;
    clipped += count;
    sum += count * value;
    squares += count * value * value;
  }
  return best;
}

ByteGrid Histogram::bestGrid() const {
  const double high = bestBound(false, bestBound(true, 0));
  const double low = bestBound(true, high);
  const double scale = high + low > 1e-30 ? (high + low) / 255 : 1;
  return {static_cast<float>(scale), static_cast<int>(std::nearbyint(low / scale))};
}

}  // namespace heddle::quantizing
