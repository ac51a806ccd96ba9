#include "cpu/micro/conv/winograd.h"

#include <array>
#include <numbers>

#include "cpu/micro/finish.h"
#include "cpu/micro/math.h"

namespace heddle::cpu {
namespace {

using simd::F32x4;
using simd::multiplyAdd;

static_assert(kWinogradBundle == simd::kLanes);

constexpr float kRootTwo = std::numbers::sqrt2_v<float>;

/// What each tap along one axis gives to each point. The rows for opposite points differ only in
/// the sign of the middle tap.
constexpr float kTapShares[kWinogradPatch][3] = {{1, 0, 0},
                                                 {-2.0F / 3, -kRootTwo / 3, -1.0F / 3},
                                                 {-2.0F / 3, kRootTwo / 3, -1.0F / 3},
                                                 {1.0F / 6, kRootTwo / 6, 1.0F / 3},
                                                 {1.0F / 6, -kRootTwo / 6, 1.0F / 3},
                                                 {0, 0, 1}};

template <size_t kLength>
using Line = std::array<F32x4, kLength>;

/// The transforms along one axis, interpolating at 0, ±1/√2, ±√2 and infinity. The powers of these
/// points stay near 1, so they magnify rounding errors less than those of ±1 and ±2 would.
struct Transforms {
  [[gnu::always_inline]] Line<6> input(const Line<6>& d) const {
    const F32x4 nearEven = multiplyAdd(minusTwo, d[2], d[4]);
    const F32x4 nearOdd = multiplyAdd(minusTwo, d[1], d[3]) * near;
    const F32x4 farEven = multiplyAdd(minusHalf, d[2], d[4]);
    const F32x4 farOdd = multiplyAdd(minusHalf, d[1], d[3]) * far;
    return {multiplyAdd(minusTwo, d[2], d[0]) + farEven,
            nearEven + nearOdd,
            nearEven - nearOdd,
            farEven + farOdd,
            farEven - farOdd,
            multiplyAdd(minusHalf, d[3], multiplyAdd(minusTwo, d[3], d[1] + d[5]))};
  }
  [[gnu::always_inline]] Line<4> output(const Line<6>& m) const {
    const F32x4 nearEven = m[1] + m[2];
    const F32x4 nearOdd = (m[1] - m[2]) * near;
    const F32x4 farEven = m[3] + m[4];
    const F32x4 farOdd = (m[3] - m[4]) * far;
    return {m[0] + nearEven + farEven, nearOdd + farOdd,
            multiplyAdd(half, nearEven, farEven + farEven),
            multiplyAdd(half, nearOdd, m[5]) + (farOdd + farOdd)};
  }

  F32x4 near = simd::constant(kRootTwo / 2);
  F32x4 far = simd::constant(kRootTwo);
  F32x4 half = simd::constant(0.5F);
  F32x4 minusHalf = simd::constant(-0.5F);
  F32x4 minusTwo = simd::constant(-2);
};

/// Applies `transform` along both axes of the square that `read(index)` gives, and hands the first
/// `height` lines of the result to `write(y, line)`.
template <size_t kFrom, size_t kTo>
[[gnu::always_inline]] inline void transformSquare(auto transform, auto read, size_t height,
                                                   auto write) {
  std::array<Line<kFrom>, kTo> halfway;
#pragma nounroll
  for (size_t x = 0; x < kFrom; ++x) {
    Line<kFrom> column;
#pragma unroll
    for (size_t y = 0; y < kFrom; ++y) column[y] = read(y * kFrom + x);
    const Line<kTo> transformed = transform(column);
#pragma unroll
    for (size_t y = 0; y < kTo; ++y) halfway[y][x] = transformed[y];
  }
#pragma nounroll
  for (size_t y = 0; y < height; ++y) write(y, transform(halfway[y]));
}

[[gnu::always_inline]] inline void storeLine(const Line<kWinogradPatch>& line, float* point,
                                             size_t stride) {
#pragma unroll
  for (size_t x = 0; x < kWinogradPatch; ++x) simd::store(point + x * stride, line[x]);
}

/// `column(taps)` combines the three taps that stand above each other, from the one at `taps` down.
[[gnu::always_inline]] inline void transformWeightRow(const float* taps, size_t count,
                                                      WinogradPoints to, auto column) {
  using simd::constant;
  const F32x4 nearFirst = constant(kTapShares[1][0]);
  const F32x4 nearMiddle = constant(kTapShares[1][1]);
  const F32x4 farFirst = constant(kTapShares[3][0]);
  const F32x4 farMiddle = constant(kTapShares[3][1]);
  const F32x4 farLast = constant(kTapShares[3][2]);
  for (size_t i = 0; i < count; i += kWinogradBundle, taps += kWinogradTaps * kWinogradBundle) {
    const Line<3> g{column(taps), column(taps + kWinogradBundle),
                    column(taps + 2 * kWinogradBundle)};
    const F32x4 last = g[2] * farLast;
    const F32x4 nearEven = g[0] * nearFirst - last;
    const F32x4 farEven = multiplyAdd(g[0], farFirst, last);
    const F32x4 nearOdd = g[1] * nearMiddle;
    const F32x4 farOdd = g[1] * farMiddle;
    storeLine(
        {g[0], nearEven + nearOdd, nearEven - nearOdd, farEven + farOdd, farEven - farOdd, g[2]},
        to.data + i, to.stride);
  }
}

}  // namespace

void winogradWeights(const float* taps, size_t count, size_t row, WinogradPoints to) {
  constexpr size_t kDown = 3 * kWinogradBundle;
  if (row == 0 || row + 1 == kWinogradPatch) {
    return transformWeightRow(row == 0 ? taps : taps + 2 * kDown, count, to,
                              [](const float* tap) { return simd::load(tap); });
  }
  const Line<3> shares{simd::splat(kTapShares[row][0]), simd::splat(kTapShares[row][1]),
                       simd::splat(kTapShares[row][2])};
  transformWeightRow(taps, count, to, [&](const float* tap) {
    return multiplyAdd(
        simd::load(tap + 2 * kDown), shares[2],
        multiplyAdd(simd::load(tap + kDown), shares[1], simd::load(tap) * shares[0]));
  });
}

void winogradInput(const float* const* pixels, size_t channels, WinogradPoints to) {
  const Transforms transforms;
  for (size_t i = 0; i < channels; i += kWinogradBundle) {
    transformSquare<kWinogradPatch, kWinogradPatch>(
        [&](const auto& line) { return transforms.input(line); },
        [&](size_t pixel) { return simd::load(pixels[pixel] + i); }, kWinogradPatch,
        [&](size_t y, const Line<kWinogradPatch>& line) {
          storeLine(line, to.data + y * kWinogradPatch * to.stride + i, to.stride);
        });
  }
}

void winogradOutput(WinogradPoints from, size_t channels, WinogradSquare part,
                    const Destination& destination) {
  // A copy, which the compiler knows that no store changes.
  const Destination to = destination;
  const Transforms transforms;
  for (size_t i = 0; i < channels; i += kWinogradBundle) {
    const F32x4 bias = simd::biasAt(to, i);
    transformSquare<kWinogradPatch, kWinogradSquare>(
        [&](const auto& line) { return transforms.output(line); },
        [&](size_t point) { return simd::load(from.data + point * from.stride + i); }, part.height,
        [&](size_t y, const Line<kWinogradSquare>& line) {
#pragma unroll
          for (size_t x = 0; x < kWinogradSquare; ++x) {
            if (x < part.width) simd::finish(line[x] + bias, to, y * part.lineStride + x, i);
          }
        });
  }
}

}  // namespace heddle::cpu
