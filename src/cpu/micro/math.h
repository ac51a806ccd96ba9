// Transcendental functions of four floats at once, inline so that a microkernel keeps its values in
// registers. The coefficients are minimax fits for relative error. NaN passes through all of them.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>

#include "cpu/micro/simd.h"

namespace heddle::cpu::simd {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

[[gnu::always_inline]] inline I32x4 asInts(F32x4 x) { return __builtin_bit_cast(I32x4, x); }
[[gnu::always_inline]] inline U32x4 asBits(F32x4 x) { return __builtin_bit_cast(U32x4, x); }
[[gnu::always_inline]] inline F32x4 fromBits(U32x4 x) { return __builtin_bit_cast(F32x4, x); }

/// Zero, in a file of its own so that compilers cannot see it.
extern const uint32_t kOpaqueZero;

/// A splat that V8 does not know to be constant. It would rebuild that at each use, in three
/// instructions; this is moved out of a loop and kept, which halves the time of these functions.
[[gnu::always_inline]] inline F32x4 constant(float value) {
  return splat(std::bit_cast<float>(std::bit_cast<uint32_t>(value) ^ kOpaqueZero));
}

/// 0 or 1 for a byte that may hold any number for true. In a vectorised loop it is one instruction,
/// for the same reason.
[[gnu::always_inline]] inline uint8_t truthOf(uint8_t byte) {
  const auto one = static_cast<uint8_t>(1 ^ kOpaqueZero);
  return byte < one ? byte : one;
}

[[gnu::always_inline]] inline F32x4 abs(F32x4 x) { return __builtin_elementwise_abs(x); }

[[gnu::always_inline]] inline F32x4 clamp(F32x4 x, float low, float high) {
  return atMost(atLeast(x, constant(low)), constant(high));
}

/// c0 + c1 x + c2 x² + ..., by Horner's rule.
template <class... Higher>
[[gnu::always_inline]] inline F32x4 polynomial(F32x4 x, float c0, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return constant(c0);
  } else {
    return multiplyAdd(polynomial(x, higher...), x, constant(c0));
  }
}

/// e^x as significand * 2^(exponent - 127), where the exponent may be out of a float's range.
struct Exponential {
  [[gnu::always_inline]] explicit Exponential(F32x4 x) {
    // A sum this large has no fraction bits, so the addition rounds to a whole number.
    constexpr float kRounder = 0x1.8p23F;
    const F32x4 rounded = multiplyAdd(x, constant(0x1.715476p0F), constant(kRounder + 127));
    const F32x4 n = rounded - constant(kRounder + 127);
    // ln 2 in two parts, the first so short that its product with n is exact.
    const F32x4 r =
        multiplyAdd(n, constant(-0x1.7f7d1cp-20F), multiplyAdd(n, constant(-0x1.62e4p-1F), x));
    significand =
        polynomial(r, 1, 1, 0.49999994F, 0.166665211F, 0.041668389F, 0.0083687352F, 0.00138145592F);
    exponent = asBits(rounded);
  }

  F32x4 significand;
  /// In the low bits, which are all that a shift into a float's exponent field keeps.
  U32x4 exponent;
};

/// Within 2 ulp, subnormal results included.
[[gnu::always_inline]] inline F32x4 exp(F32x4 x) {
  const Exponential e(clamp(x, -104, 89));
  // Two factors, since one float cannot hold the largest and smallest powers.
  const U32x4 sum = e.exponent + 127;
  const U32x4 half = sum >> 1;
  return e.significand * fromBits(half << 23) * fromBits((sum - half) << 23);
}

/// A quicker exp for x <= 0, as in softmax. Results below the normal range are zero.
[[gnu::always_inline]] inline F32x4 expOfNonPositive(F32x4 x) {
  // Such arguments are moved to where the exponent field is zero: subnormal arithmetic is slow.
  const Exponential e(x < constant(-87.33F) ? constant(-88) : x);
  return e.significand * fromBits(e.exponent << 23);
}

/// Within 2 ulp.
[[gnu::always_inline]] inline F32x4 log(F32x4 x) {
  const I32x4 subnormal = x < constant(std::numeric_limits<float>::min());
  // x = 2^n (1 + r), with 1 + r between sqrt(1/2) and sqrt(2).
  constexpr uint32_t kRootOfHalf = 0x3F3504F3;
  const U32x4 offset = asBits(subnormal ? x * constant(0x1p23F) : x) - kRootOfHalf;
  const F32x4 n =
      __builtin_convertvector((asInts(fromBits(offset)) >> 23) - (subnormal & 23), F32x4);
  const F32x4 r = fromBits((offset & 0x7FFFFFU) + kRootOfHalf) - constant(1);
  const F32x4 rest =
      polynomial(r, -0.499999881F, 0.333333254F, -0.250015825F, 0.200019747F, -0.166090816F,
                 0.141818136F, -0.132429853F, 0.129044995F, -0.0762186348F);
  const F32x4 result = multiplyAdd(n, constant(0x1.62e43p-1F), multiplyAdd(r * r, rest, r));
  const F32x4 special = x == 0 ? constant(-kInfinity)
                               : (x < 0 ? constant(std::numeric_limits<float>::quiet_NaN()) : x);
  return ((x > 0) & (x < constant(kInfinity))) ? result : special;
}

/// Within 3 ulp. Results below the normal range are zero.
[[gnu::always_inline]] inline F32x4 sigmoid(F32x4 x) {
  const F32x4 e = expOfNonPositive(-abs(x));
  return (x < 0 ? e : constant(1)) / (e + constant(1));
}

/// Within 7 ulp. The fit passes 1 before its argument is clamped, so it saturates exactly.
[[gnu::always_inline]] inline F32x4 tanh(F32x4 x) {
  x = clamp(x, -12, 12);
  const F32x4 s = x * x;
  const F32x4 p = polynomial(s, 1, 0.133810252F, 0.0034955875F, 2.06090735e-05F, 1.33546525e-08F);
  const F32x4 q = polynomial(s, 1, 0.467143416F, 0.0258769803F, 0.000328563387F, 7.7765543e-07F);
  return clamp(x * p / q, -1, 1);
}

/// Within 7 ulp, and saturating as tanh does.
[[gnu::always_inline]] inline F32x4 erf(F32x4 x) {
  x = clamp(x, -5, 5);
  const F32x4 s = x * x;
  const F32x4 p = polynomial(s, 1.12837911F, 0.190407276F, 0.0527488366F, 0.00376565359F,
                             0.000284883863F, 2.05008496e-06F);
  const F32x4 q =
      polynomial(s, 1, 0.502076805F, 0.114109449F, 0.0149692893F, 0.00116254494F, 3.80917481e-05F);
  return clamp(x * p / q, -1, 1);
}

/// x (1 + step) / 2, for a step that is exactly -1 by x = -10, so that -infinity gives zero.
[[gnu::always_inline]] inline F32x4 gated(F32x4 x, F32x4 step) {
  return atLeast(x, constant(-10)) * multiplyAdd(step, constant(0.5F), constant(0.5F));
}

/// The error of both forms is under 4e-7 |x|.
[[gnu::always_inline]] inline F32x4 gelu(F32x4 x) {
  return gated(x, erf(x * constant(0x1.6a09e6p-1F)));
}

[[gnu::always_inline]] inline F32x4 geluTanh(F32x4 x) {
  constexpr float kRootOfTwoOverPi = 0.797884561F;
  return gated(x, tanh(x * polynomial(x * x, kRootOfTwoOverPi, kRootOfTwoOverPi * 0.044715F)));
}

}  // namespace heddle::cpu::simd
