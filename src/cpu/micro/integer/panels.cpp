// What is found out about the weights of integer products, and about the processor, ahead of a run.
#include <cstdlib>

#include "cpu/micro/integer/gemm.h"
#include "cpu/micro/integer/simd.h"

namespace heddle::cpu {
namespace {

using namespace simd;

/// Times 255, the sum of a pair of weights must fit 16 bits.
constexpr int kLargestPair = 128;

/// A spill costs more than a step of a panel, so they must be several times rarer.
constexpr size_t kStepsPerSpill = 4;

bool hasLargePair(const int8_t* step) {
  const auto large = [](const int8_t* half) {
    return __builtin_elementwise_abs(as<I32x4>(addPairs(as<U16x8>(loadWidened(half))))) >
           kLargestPair;
  };
  return anyLane(large(step) | large(step + kStepBytes / 2));
}

}  // namespace

ByteDot probeByteDot() {
  if constexpr (!kHasByteDots) return ByteDot::None;
  // Volatile, so that it is the processor that answers and not a compiler.
  const volatile uint8_t opaque[] = {255, 128};
  const U8x16 largest = U8x16{} + opaque[0];
  const U8x16 signBits = U8x16{} + opaque[1];
  const I8x16 least = as<I8x16>(signBits);
  const auto quad = [&](U8x16 bytes) { return as<I32x4>(dotByteQuads(bytes, least, U32x4{}))[0]; };
  if (quad(largest) == 4 * 255 * -128) return ByteDot::Unsigned;
  if (quad(largest) == 4 * 128 && quad(signBits) == 4 * 128 * 128) return ByteDot::Signed;
  const int16_t pair = as<I16x8>(dotBytePairs(largest, least >> 1))[0];
  return pair == 2 * 255 * -64 ? ByteDot::Saturating : ByteDot::None;
}

bool spillLargePairs(int8_t* panels, size_t count, size_t steps, std::vector<Spill>& spills) {
  for (size_t step = 0; step < count * steps; ++step) {
    const int8_t* weights = panels + step * kStepBytes;
    if (!hasLargePair(weights)) continue;
#pragma nounroll
    for (size_t i = 1; i < kStepBytes; i += 2) {
      if (std::abs(weights[i - 1] + weights[i]) <= kLargestPair) continue;
      spills.push_back({static_cast<uint32_t>(step / steps * kPanelColumns + i / kStepDepth),
                        static_cast<uint32_t>(step % steps * kStepDepth + i % kStepDepth),
                        weights[i]});
    }
    if (spills.size() > count * steps / kStepsPerSpill) {
      spills.clear();
      return false;
    }
  }
#pragma nounroll
  for (const auto [column, index, weight] : spills) {
    const size_t step = column / kPanelColumns * steps + index / kStepDepth;
    panels[step * kStepBytes + column % kPanelColumns * kStepDepth + index % kStepDepth] = 0;
  }
  return true;
}

RunLimits findRunLimits(const int8_t* panels, size_t count, size_t steps) {
  // A 16-bit lane sums one pair of each step, so each pair of a step has its own running energy.
  std::vector<U32x4> energies(2 * (steps + 1));
  std::array<U32x4, RunLimits().size()> most{};
  for (size_t panel = 0; panel < count; ++panel) {
#pragma nounroll
    for (size_t half = 0; half < 2 * steps; ++half, panels += kStepBytes / 2) {
      const I16x8 weights = loadWidened(panels);
      energies[half + 2] = energies[half] + dotPairs(weights, weights);
    }
#pragma nounroll
    for (size_t level = 1; level < most.size(); ++level) {
      const size_t window = 2 * std::min(size_t{1} << level, steps);
      U32x4 found = most[level];
#pragma nounroll
      for (size_t end = window; end < energies.size(); ++end) {
        found = __builtin_elementwise_max(found, energies[end] - energies[end - window]);
      }
      most[level] = found;
    }
  }
  // One step always fits, since its pairs are not large.
  RunLimits limits{INT32_MAX};
#pragma nounroll
  for (size_t level = 1; level < most.size(); ++level) {
    const uint32_t energy = std::max(__builtin_reduce_max(most[level]), 1U);
    limits[level] = static_cast<int32_t>(INT16_MAX * INT16_MAX / energy);
  }
  return limits;
}

void sumColumns(const int8_t* panels, size_t count, size_t steps, int32_t* sums) {
  for (size_t panel = 0; panel < count; ++panel) {
    U32x4 low{};
    U32x4 high{};
#pragma nounroll
    for (size_t step = 0; step < steps; ++step, panels += kStepBytes) {
      low += addPairs(as<U16x8>(loadWidened(panels)));
      high += addPairs(as<U16x8>(loadWidened(panels + kStepBytes / 2)));
    }
    store(sums + panel * kPanelColumns, addNeighbours(low, high));
  }
}

}  // namespace heddle::cpu
