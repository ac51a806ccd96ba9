#include "cpu/micro/normalize.h"

#include <cmath>

#include "cpu/micro/fold.h"
#include "cpu/micro/math.h"

namespace heddle::cpu {
namespace {

using namespace simd;

/// Passes over a NaN, which reaches the sum of the exponentials by itself.
[[gnu::always_inline]] inline F32x4 peakOf(const float* x, size_t length) {
  return splat(
      foldLanes(foldVectors(x, length, -kInfinity, -kInfinity, atLeast, atLeast), atLeast));
}

template <class Function>
[[gnu::always_inline]] inline void mapRow(const float* x, float* y, size_t length,
                                          Function function) {
  size_t i = 0;
#pragma clang loop unroll_count(2)
  for (; i + kLanes <= length; i += kLanes) store(y + i, function(load(x + i)));
  if (i < length) storePartial(y + i, function(loadPartial(x + i, length - i)), length - i);
}

/// The sum of exp(x - peak). If kStores, the terms go to `y`.
template <bool kStores>
[[gnu::always_inline]] inline double sumExponentials(const float* x, float* y, size_t length,
                                                     F32x4 peak) {
  double total = 0;
  size_t i = 0;
  while (i + kLanes <= length) {
    F32x4 sum = splat(0);
    for (const size_t end = std::min(length, i + kSumRun); i + kLanes <= end; i += kLanes) {
      const F32x4 terms = expOfNonPositive(load(x + i) - peak);
      if (kStores) store(y + i, terms);
      sum += terms;
    }
    total += sumOfLanes(sum);
  }
  if (i < length) {
    const F32x4 terms = expOfNonPositive(loadPartial(x + i, length - i, -kInfinity) - peak);
    if (kStores) storePartial(y + i, terms, length - i);
    total += sumOfLanes(terms);
  }
  return total;
}

[[gnu::always_inline]] inline double meanSquareAround(const float* x, size_t length, float pivot) {
  const auto addSquares = [pivots = splat(pivot)](F32x4 sum, F32x4 vector) {
    return multiplyAdd(vector - pivots, vector - pivots, sum);
  };
  return sumVectors(x, length, pivot, addSquares) / static_cast<double>(length);
}

}  // namespace

void softmaxRow(const float* x, float* y, size_t length) {
  const double total = sumExponentials<true>(x, y, length, peakOf(x, length));
  const F32x4 factor = splat(static_cast<float>(1 / total));
  mapRow(y, y, length, [=](F32x4 terms) { return terms * factor; });
}

void logSoftmaxRow(const float* x, float* y, size_t length) {
  const F32x4 peak = peakOf(x, length);
  const double total = sumExponentials<false>(x, y, length, peak);
  const F32x4 logTotal = splat(static_cast<float>(std::log(total)));
  mapRow(x, y, length, [=](F32x4 vector) { return (vector - peak) - logTotal; });
}

Standardizer layerStandardizer(const float* x, size_t length, double epsilon) {
  const auto count = static_cast<double>(length);
  const auto pivot = static_cast<float>(sumOf(x, length) / count);
  const auto addDeviations = [pivots = splat(pivot)](F32x4 sum, F32x4 vector) {
    return sum + (vector - pivots);
  };
  const double error = sumVectors(x, length, pivot, addDeviations) / count;
  const double variance = std::max(meanSquareAround(x, length, pivot) - error * error, 0.0);
  const double factor = 1 / std::sqrt(variance + epsilon);
  return {pivot, static_cast<float>(factor), static_cast<float>(-error * factor)};
}

Standardizer rmsStandardizer(const float* x, size_t length, double epsilon) {
  return {0, static_cast<float>(1 / std::sqrt(meanSquareAround(x, length, 0) + epsilon)), 0};
}

void standardize(const float* x, float* y, size_t length, const Standardizer& standardizer,
                 RowOperand scale, RowOperand bias) {
  const F32x4 pivot = splat(standardizer.pivot);
  const F32x4 factor = splat(standardizer.factor);
  const F32x4 offset = splat(standardizer.offset);
  const auto standard = [=](F32x4 vector) { return multiplyAdd(vector - pivot, factor, offset); };
  // A repeated operand is one vector that the loop never moves on from, which spares it a branch.
  float repeatedScale[kLanes];
  float repeatedBias[kLanes];
  store(repeatedScale, splat(*scale.data));
  store(repeatedBias, splat(*bias.data));
  const float* scales = scale.repeated ? repeatedScale : scale.data;
  const float* biases = bias.repeated ? repeatedBias : bias.data;
  const size_t scaleStep = scale.repeated ? 0 : kLanes;
  const size_t biasStep = bias.repeated ? 0 : kLanes;
  size_t i = 0;
  for (; i + kLanes <= length; i += kLanes, scales += scaleStep, biases += biasStep) {
    store(y + i, multiplyAdd(standard(load(x + i)), load(scales), load(biases)));
  }
  if (const size_t rest = length - i; rest > 0) {
    const F32x4 tail = standard(loadPartial(x + i, rest));
    storePartial(y + i, multiplyAdd(tail, loadPartial(scales, rest), loadPartial(biases, rest)),
                 rest);
  }
}

}  // namespace heddle::cpu
