#include "cpu/micro/unary.h"

#include <algorithm>
#include <cmath>
#include <numbers>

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

F32x4 withSignOf(F32x4 magnitude, F32x4 x) {
  return simd::fromBits(simd::asBits(magnitude) | (simd::asBits(x) & 0x80000000U));
}

/// Within 3 ulp.
F32x4 arctangent(F32x4 x) {
  using simd::constant;
  // atan |x| = π/4 + atan((|x| - 1) / (|x| + 1)) = π/2 + atan(-1 / |x|). One of the three has an
  // argument of at most tan(π/8).
  constexpr float kPi = std::numbers::pi_v<float>;
  const F32x4 size = simd::abs(x);
  const simd::I32x4 isMiddle = size > constant(std::numbers::sqrt2_v<float> - 1);
  const simd::I32x4 isLarge = size > constant(std::numbers::sqrt2_v<float> + 1);
  const F32x4 one = isMiddle ? constant(1) : F32x4{};
  const F32x4 r = ((isLarge ? F32x4{} : size) - one) /
                  ((isMiddle ? size : F32x4{}) + (isLarge ? F32x4{} : constant(1)));
  const F32x4 rest = simd::polynomial(r * r, -0.333333152F, 0.199984713F, -0.142435298F,
                                      0.105937859F, -0.0607814733F);
  const F32x4 angle = isLarge ? constant(kPi / 2) : one * constant(kPi / 4);
  return withSignOf(angle + simd::multiplyAdd(r * r * r, rest, r), x);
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

template <F32x4 (*Function)(F32x4, F32x4)>
void combine(const float* x, float* helpers, size_t count) {
  for (size_t i = 0; i < count; i += kLanes) {
    simd::store(helpers + i, Function(simd::load(x + i), simd::load(helpers + i)));
  }
}

using Combination = void (*)(const float* x, float* helpers, size_t count);

/// For rare functions, which borrow the loop of a common one: y = after(x, middle(before(x))). The
/// outer two see whole vectors.
[[gnu::noinline]] void mapThrough(const float* x, float* y, size_t count, Combination before,
                                  UnaryFloatLoop middle, Combination after) {
  constexpr size_t kBatch = 256;
  float operands[kBatch] = {};
  float helpers[kBatch] = {};
  for (size_t done = 0; done < count; done += kBatch) {
    const size_t length = std::min(kBatch, count - done);
    std::copy_n(x + done, length, operands);
    before(operands, helpers, length);
    middle(helpers, helpers, length);
    after(operands, helpers, length);
    std::copy_n(helpers, length, y + done);
  }
}

F32x4 first(F32x4 x, F32x4 /*helper*/) { return x; }
F32x4 second(F32x4 /*x*/, F32x4 helper) { return helper; }
F32x4 twice(F32x4 /*x*/, F32x4 helper) { return helper + helper; }
F32x4 quotient(F32x4 x, F32x4 helper) { return x / helper; }
F32x4 tangentOfArcsine(F32x4 x, F32x4 /*helper*/) {
  return x / __builtin_elementwise_sqrt((1 - x) * (1 + x));
}
F32x4 tangentOfHalfArccosine(F32x4 x, F32x4 /*helper*/) {
  return __builtin_elementwise_sqrt((1 - x) / (1 + x));
}

/// The hyperbolic functions start from e^(|x|/2), which overflows only after they do.
F32x4 halfSize(F32x4 x, F32x4 /*helper*/) { return simd::abs(x) * 0.5F; }
F32x4 hyperbolicCosine(F32x4 /*x*/, F32x4 root) {
  return root * 0.5F * root + 0.5F / (root * root);
}
F32x4 hyperbolicSine(F32x4 x, F32x4 root) {
  // Near zero the difference would cancel.
  const F32x4 series =
      x * simd::polynomial(x * x, 1, 1.0F / 6, 1.0F / 120, 1.0F / 5040, 1.0F / 362880);
  return simd::abs(x) < 1 ? series : withSignOf(root * 0.5F * root - 0.5F / (root * root), x);
}

// The inverse hyperbolic functions are ln(1 + u) for some u. Far from zero, two of them are
// ln |x| + ln 2, where u would overflow.
constexpr float kFarFromZero = 0x1p12F;

F32x4 excessOfAsinh(F32x4 x) {
  const F32x4 size = simd::abs(x);
  return size > kFarFromZero ? size - 1
                             : size + x * x / (1 + __builtin_elementwise_sqrt(1 + x * x));
}
F32x4 excessOfAcosh(F32x4 x) {
  const F32x4 root = __builtin_elementwise_sqrt(x - 1) * __builtin_elementwise_sqrt(x + 1);
  return x > kFarFromZero ? x - 1 : x - 1 + root;
}
F32x4 excessOfAtanh(F32x4 x) { return 2 * simd::abs(x) / (1 - simd::abs(x)); }

template <F32x4 (*Excess)(F32x4)>
F32x4 onePlus(F32x4 x, F32x4 /*helper*/) {
  return 1 + Excess(x);
}

template <F32x4 (*Excess)(F32x4)>
F32x4 inverseHyperbolic(F32x4 x, F32x4 logarithm) {
  // The quotient makes up for what was lost in rounding 1 + u.
  const F32x4 u = Excess(x);
  const F32x4 kept = (1 + u) - 1;
  const F32x4 y = kept == 0 ? u : (u > kFarFromZero ? logarithm : logarithm * (u / kept));
  if (Excess == excessOfAtanh) return withSignOf(y * 0.5F, x);
  return withSignOf(simd::abs(x) > kFarFromZero ? y + std::numbers::ln2_v<float> : y, x);
}

template <F32x4 (*Excess)(F32x4)>
void mapThroughLogarithm(const float* x, float* y, size_t count) {
  mapThrough(x, y, count, combine<onePlus<Excess>>, logF32, combine<inverseHyperbolic<Excess>>);
}

/// Divides the sines of `x` by the cosines that `helpers` holds.
void sinesOver(const float* x, float* helpers, size_t count) {
  for (size_t i = 0; i < count; i += 16 * kLanes) {
    float sines[16 * kLanes];
    sinF32(x + i, sines, 16 * kLanes);
    combine<quotient>(sines, helpers + i, 16 * kLanes);
  }
}

}  // namespace

void reluF32(const float* x, float* y, size_t count) { map<relu>(x, y, count); }
void expF32(const float* x, float* y, size_t count) { map<simd::exp>(x, y, count); }
void logF32(const float* x, float* y, size_t count) { map<simd::log>(x, y, count); }
void erfF32(const float* x, float* y, size_t count) { map<simd::erf>(x, y, count); }
void tanhF32(const float* x, float* y, size_t count) { map<simd::tanh>(x, y, count); }
void sinF32(const float* x, float* y, size_t count) { map<sinusoid<false>>(x, y, count); }
void cosF32(const float* x, float* y, size_t count) { map<sinusoid<true>>(x, y, count); }
void atanF32(const float* x, float* y, size_t count) { map<arctangent>(x, y, count); }
void tanF32(const float* x, float* y, size_t count) {
  mapThrough(x, y, count, combine<first>, cosF32, sinesOver);
}
void asinF32(const float* x, float* y, size_t count) {
  mapThrough(x, y, count, combine<tangentOfArcsine>, atanF32, combine<second>);
}
void acosF32(const float* x, float* y, size_t count) {
  mapThrough(x, y, count, combine<tangentOfHalfArccosine>, atanF32, combine<twice>);
}
void sinhF32(const float* x, float* y, size_t count) {
  mapThrough(x, y, count, combine<halfSize>, expF32, combine<hyperbolicSine>);
}
void coshF32(const float* x, float* y, size_t count) {
  mapThrough(x, y, count, combine<halfSize>, expF32, combine<hyperbolicCosine>);
}
void asinhF32(const float* x, float* y, size_t count) {
  mapThroughLogarithm<excessOfAsinh>(x, y, count);
}
void acoshF32(const float* x, float* y, size_t count) {
  mapThroughLogarithm<excessOfAcosh>(x, y, count);
}
void atanhF32(const float* x, float* y, size_t count) {
  mapThroughLogarithm<excessOfAtanh>(x, y, count);
}
void sigmoidF32(const float* x, float* y, size_t count) { map<simd::sigmoid>(x, y, count); }
void geluF32(const float* x, float* y, size_t count) { map<simd::gelu>(x, y, count); }
void geluTanhF32(const float* x, float* y, size_t count) { map<simd::geluTanh>(x, y, count); }
void siluF32(const float* x, float* y, size_t count) { map<silu>(x, y, count); }
void hardSwishF32(const float* x, float* y, size_t count) { map<hardSwish>(x, y, count); }

}  // namespace heddle::cpu
