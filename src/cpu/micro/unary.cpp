#include "cpu/micro/unary.h"

#include <cmath>

#include "cpu/micro/math.h"

namespace heddle::cpu {
namespace {

using simd::F32x4;
using simd::kLanes;

F32x4 relu(F32x4 x) { return simd::atLeast(x, simd::splat(0)); }

/// x / (1 + e^-x), within 4 ulp. e^r is taken as the Padé quotient (even + odd) / (even - odd),
/// which shares the one division, and leaves few enough constants that all stay in registers.
F32x4 silu(F32x4 x) {
  using simd::constant;
  using simd::multiplyAdd;
  // x = r - n ln 2, as in simd::Exponential. At the lower bound, 2^n is infinite.
  constexpr float kRounder = 0x1.8p23F + 127;
  const F32x4 bounded = simd::clamp(x, -88.5F, 30);
  const F32x4 rounded = multiplyAdd(bounded, constant(-0x1.715476p0F), constant(kRounder));
  const F32x4 n = rounded - constant(kRounder);
  const F32x4 r =
      multiplyAdd(n, constant(0x1.7f7d1cp-20F), multiplyAdd(n, constant(0x1.62e4p-1F), bounded));
  const F32x4 even = simd::polynomial(r * r, 0.5F, 1.0F / 20);
  const F32x4 odd = r * simd::polynomial(r * r, 0.25F, 1.0F / 240);
  const F32x4 power = simd::fromBits(simd::asBits(rounded) << 23);
  return x * (even + odd) / multiplyAdd(power, even - odd, even + odd);
}

F32x4 hardSwish(F32x4 x) { return x * simd::clamp(simd::polynomial(x, 0.5F, 1.0F / 6), 0, 1); }

/// Up to here, the reduction below leaves an angle under 0.82, which its polynomials are fitted to.
constexpr float kLargestNearAngle = 0x1p18F;

/// Replaces the results for larger angles by the C library's.
[[gnu::noinline]] F32x4 withFarAngles(F32x4 x, F32x4 y, bool isCosine) {
#pragma nounroll
  for (size_t i = 0; i < kLanes; ++i) {
    const double angle = x[i];
    if (std::abs(angle) <= kLargestNearAngle) continue;
    y[i] = static_cast<float>(isCosine ? std::cos(angle) : std::sin(angle));
  }
  return y;
}

/// Within 3 ulp, next to the zeros too.
template <bool kIsCosine>
F32x4 sinusoid(F32x4 x) {
  using F64x4 = double __attribute__((vector_size(32)));
  using simd::constant;
  using simd::polynomial;
  // x = n π/2 + r. The first part of π/2 is so short that its product with n is exact.
  constexpr float kRounder = 0x1.8p23F;
  const F32x4 rounded = simd::multiplyAdd(x, constant(0x1.45f306p-1F), constant(kRounder));
  const auto n = __builtin_convertvector(rounded - constant(kRounder), F64x4);
  const auto r = __builtin_convertvector(
      __builtin_convertvector(x, F64x4) - n * 0x1.921fb544p0 - n * 0x1.0b4611a626331p-34, F32x4);
  const F32x4 sine = r * polynomial(r * r, 1, -0.166666508F, 0.00833193958F, -0.000194859764F);
  const F32x4 cosine = polynomial(r * r, 1, -0.5F, 0.0416666381F, -0.00138870149F, 2.43996365e-05F);
  // The lowest bit of the quadrant chooses the function, and the next one its sign.
  const simd::U32x4 quadrant = simd::asBits(rounded) + (kIsCosine ? 1 : 0);
  const F32x4 y =
      simd::fromBits(simd::asBits((quadrant & 1) == 0 ? sine : cosine) ^ (quadrant >> 1 << 31));
  const bool anyIsFar = simd::anyLane(simd::abs(x) > constant(kLargestNearAngle));
  return anyIsFar ? withFarAngles(x, y, kIsCosine) : y;
}

/// The last few elements go through the same loop, padded, which keeps one copy of the function.
template <F32x4 (*Function)(F32x4)>
[[gnu::noinline]] void map(const float* x, float* y, size_t count) {
  for (; count >= kLanes; count -= kLanes, x += kLanes, y += kLanes) {
    simd::store(y, Function(simd::load(x)));
  }
  if (count == 0) return;
  float padded[kLanes];
  simd::store(padded, simd::loadPartial(x, count));
  map<Function>(padded, padded, kLanes);
  simd::storePartial(y, simd::load(padded), count);
}

}  // namespace

void reluF32(const float* x, float* y, size_t count) { map<relu>(x, y, count); }
void expF32(const float* x, float* y, size_t count) { map<simd::exp>(x, y, count); }
void logF32(const float* x, float* y, size_t count) { map<simd::log>(x, y, count); }
void erfF32(const float* x, float* y, size_t count) { map<simd::erf>(x, y, count); }
void tanhF32(const float* x, float* y, size_t count) { map<simd::tanh>(x, y, count); }
void sinF32(const float* x, float* y, size_t count) { map<sinusoid<false>>(x, y, count); }
void cosF32(const float* x, float* y, size_t count) { map<sinusoid<true>>(x, y, count); }
void sigmoidF32(const float* x, float* y, size_t count) { map<simd::sigmoid>(x, y, count); }
void geluF32(const float* x, float* y, size_t count) { map<simd::gelu>(x, y, count); }
void geluTanhF32(const float* x, float* y, size_t count) { map<simd::geluTanh>(x, y, count); }
void siluF32(const float* x, float* y, size_t count) { map<silu>(x, y, count); }
void hardSwishF32(const float* x, float* y, size_t count) { map<hardSwish>(x, y, count); }

}  // namespace heddle::cpu
