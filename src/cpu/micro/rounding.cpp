#include "cpu/micro/rounding.h"

#include <cmath>

#include "cpu/micro/simd.h"

namespace heddle::cpu {
namespace {

using namespace simd;

/// Adding this rounds to a whole number, which it leaves in the lowest bits.
constexpr float kRounder = 0x1.8p23F;
/// A block whose scale would be smaller than this is all zeros.
constexpr float kLeastScale = 1e-30F;

F32x4 nearest(F32x4 x) { return (x + kRounder) - kRounder; }

I32x4 toBytes(F32x4 whole) { return std::bit_cast<I32x4>(whole + kRounder) & 255; }

/// The values that a block can hold, in four channels: (0 to top, less zero) times scale.
struct Grid {
  /// The nearest of those values, in multiples of the scale.
  F32x4 steps(F32x4 scaled) const { return nearest(atMost(atLeast(scaled, -zero), top - zero)); }

  F32x4 scale;
  F32x4 zero;
  F32x4 top;
};

/// The next float16 numbers, for scales in the range where those are dense enough.
[[gnu::noinline]] F32x4 upToFloat16(F32x4 scale) {
  const auto normal = std::bit_cast<F32x4>((std::bit_cast<U32x4>(scale) + 0x1FFFU) & ~0x1FFFU);
  const F32x4 subnormal = nearest(scale * 0x1p24F + 0.5F) * 0x1p-24F;
  const F32x4 tiny = scale <= kLeastScale ? splat(1) : scale;
  return scale >= 0x1p-14F ? normal : (scale >= 0x1p-20F ? subnormal : tiny);
}

/// A block in four of a panel's channels.
class Rounder {
 public:
  Rounder(const WeightBlock& block, size_t channel, float* errors)
      : block_(block), channel_(channel), errors_(errors + channel) {}

  /// Rounds each weight in turn, and gives the cost of the errors. Without a grid it only finds the
  /// values that would make up for the other blocks exactly.
  [[gnu::noinline]] F32x4 sweep(const Grid* grid) {
    const F32x4 inverse = grid != nullptr ? 1 / grid->scale : F32x4{};
    F32x4 loss{};
#pragma nounroll
    for (size_t i = block_.length; i-- > 0;) {
      const F32x4 weight = load(block_.weights + i * kPanelWidth + channel_);
      F32x4 target = weight;
      if (block_.feedback != nullptr) {
        target += load(block_.carried + i * block_.carriedStride + channel_);
        const float* shares = block_.feedback + i * block_.feedbackStride;
        // The newest error comes last, so that the rest of the sum need not wait for it.
#pragma nounroll
        for (size_t j = block_.length - 1; j > i; --j)
          target += shares[j] * load(errors_ + j * kPanelWidth);
      }
      values_[i] = grid != nullptr ? grid->steps(target * inverse) : target;
      const F32x4 value = grid != nullptr ? values_[i] * grid->scale : target;
      store(errors_ + i * kPanelWidth, weight - value);
      loss += block_.costs[i] * (target - value) * (target - value);
    }
    return loss;
  }

  /// After a sweep with a grid, the multiple of the scale that a weight became.
  F32x4 steps(size_t i) const { return values_[i]; }

  /// Tries grids around the one that just spans the values, with zero points on either side of the
  /// one that centres them. Adds what rounding every value to zero would cost to `energy`.
  Grid chooseGrid(F32x4& energy) {
    sweep(nullptr);
    F32x4 low{};
    F32x4 high{};
#pragma nounroll
    for (size_t i = 0; i < block_.length; ++i) {
      low = atMost(low, values_[i]);
      high = atLeast(high, values_[i]);
      energy += block_.costs[i] * values_[i] * values_[i];
    }
    const F32x4 top = splat(static_cast<float>((1 << block_.bits) - 1));
    const F32x4 middle = (top + 1) / 2;
    const F32x4 spanning = block_.choosesZeroPoints ? (high - low) / top
                                                    : atLeast(high / (top - middle), -low / middle);

    Grid best{upToFloat16(spanning), middle, top};
    F32x4 leastCost = splat(INFINITY);
    // With 8 bits there is next to nothing to gain.
    const int trials = block_.bits == 8 ? 0 : 20;
#pragma nounroll
    for (int trial = 0; trial < trials; ++trial) {
      Grid grid{upToFloat16(spanning * (1.06F - 0.011F * static_cast<float>(trial))), middle, top};
      if (block_.choosesZeroPoints) {
        const F32x4 centring = (top - (high + low) / grid.scale) / 2;
        grid.zero = nearest(atMost(atLeast(centring + (trial % 2 ? 0.25F : -0.25F), F32x4{}), top));
      }
      const F32x4 cost = block_.feedback != nullptr ? sweep(&grid) : fitScale(grid);
      const I32x4 isBetter = cost < leastCost;
      leastCost = isBetter ? cost : leastCost;
      best.scale = isBetter ? grid.scale : best.scale;
      best.zero = isBetter ? grid.zero : best.zero;
    }
    // A grid that was tried with feedback must stay as it is, since a change would reach every
    // step.
    if (trials > 0 && block_.feedback == nullptr) best.scale = upToFloat16(best.scale);
    return best;
  }

 private:
  /// Without feedback, least squares finds the best scale for the integers that a grid gives. This
  /// returns the cost of the errors, less that of rounding every value to zero.
  F32x4 fitScale(Grid& grid) const {
    const F32x4 inverse = 1 / grid.scale;
    F32x4 products{};
    F32x4 squares{};
#pragma nounroll
    for (size_t i = 0; i < block_.length; ++i) {
      const F32x4 steps = grid.steps(values_[i] * inverse);
      products += block_.costs[i] * steps * values_[i];
      squares += block_.costs[i] * steps * steps;
    }
    grid.scale = squares > 0 ? products / squares : grid.scale;
    return -grid.scale * products;
  }

  const WeightBlock& block_;
  size_t channel_;
  float* errors_;
  std::array<F32x4, kLargestBlock> values_;
};

}  // namespace

void roundBlock(const WeightBlock& block, RoundedBlock& rounded, float* errors) {
  F32x4 loss{};
  F32x4 energy{};
#pragma nounroll
  for (size_t channel = 0; channel < kPanelWidth; channel += kLanes) {
    Rounder rounder(block, channel, errors);
    const Grid grid = rounder.chooseGrid(energy);
    loss += rounder.sweep(&grid);
    store(&rounded.scales[channel], grid.scale);
    store(&rounded.zeroPoints[channel], toBytes(grid.zero));
#pragma nounroll
    for (size_t i = 0; i < block.length; ++i)
      store(&rounded.integers[i * kPanelWidth + channel], toBytes(rounder.steps(i) + grid.zero));
  }
  rounded.loss = sumOfLanes(loss);
  rounded.energy = sumOfLanes(energy);
}

}  // namespace heddle::cpu
