#include "cpu/micro/conv/lines.h"

#include <algorithm>
#include <array>

#include "cpu/micro/simd.h"

namespace heddle::cpu {
namespace {

using simd::F32x4;
using simd::kLanes;

/// Computes `kOutputs` outputs from `first` on, with enough sums to hide the latency of adding.
template <size_t kOutputs>
void sumOutputs(const WeightedLines& given, size_t first, float* result, size_t stride) {
  constexpr size_t kVectors = (kLineSlack / kLanes + kOutputs - 1) / kOutputs;
  // A copy, which the compiler knows that no store changes.
  const WeightedLines work = given;
  for (size_t x = 0; x < work.length; x += kVectors * kLanes) {
    std::array<F32x4, kOutputs * kVectors> sums;
#pragma unroll
    for (size_t i = 0; i < sums.size(); ++i) {
      sums[i] = simd::splat(work.bias == nullptr ? 0 : work.bias[first + i / kVectors]);
    }
    const float* weights = work.weights + first;
#pragma nounroll
    for (const size_t term : work.terms) {
      const float* line = work.lines + x + term;
#pragma unroll
      for (size_t i = 0; i < sums.size(); ++i) {
        sums[i] = simd::multiplyAdd(simd::splat(weights[i / kVectors]),
                                    simd::load(line + i % kVectors * kLanes), sums[i]);
      }
      weights += work.outputs;
    }
#pragma unroll
    for (size_t i = 0; i < sums.size(); ++i) {
      simd::store(result + i / kVectors * stride + x + i % kVectors * kLanes, sums[i]);
    }
  }
}

constexpr std::array kLineMicrokernels{sumOutputs<1>, sumOutputs<2>, sumOutputs<3>, sumOutputs<4>};

}  // namespace

void sumLines(const WeightedLines& work, float* sums, size_t stride) {
  for (size_t first = 0; first < work.outputs; first += kLineMicrokernels.size()) {
    const size_t count = std::min(work.outputs - first, kLineMicrokernels.size());
    kLineMicrokernels[count - 1](work, first, sums + first * stride, stride);
  }
}

void addLine(const float* from, size_t fromStep, float* to, size_t toStep, size_t count) {
  const auto addVectors = [&](auto load) {
#pragma nounroll
    for (; count >= kLanes; count -= kLanes, from += kLanes * fromStep, to += kLanes) {
      simd::store(to, simd::load(to) + load());
    }
  };
  if (toStep == 1 && fromStep == 1) addVectors([&] { return simd::load(from); });
  if (toStep == 1) addVectors([&] { return simd::loadApart(from, fromStep); });
#pragma clang loop vectorize(disable) unroll(disable)
  for (size_t i = 0; i < count; ++i) to[i * toStep] += from[i * fromStep];
}

}  // namespace heddle::cpu
