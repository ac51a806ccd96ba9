#include "cpu/micro/ops/power.h"

#include <algorithm>
#include <limits>
#include <numbers>

#include "cpu/micro/math.h"
#include "cpu/micro/ops/doubles.h"

namespace heddle::cpu {
namespace {

using namespace simd;

using U64x2 = uint64_t __attribute__((vector_size(16)));

/// The elements that go through each stage together. A stage has few enough constants to keep them
/// in registers, and the processor overlaps its iterations.
constexpr size_t kBatch = 128;

/// As simd::constant, for doubles.
[[gnu::always_inline]] inline F64x2 wide(double value) {
  return std::bit_cast<F64x2>(U64x2{} + (std::bit_cast<uint64_t>(value) ^ kOpaqueZero));
}

template <class... Higher>
[[gnu::always_inline]] inline F64x2 series(F64x2 x, double c0, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return wide(c0);
  } else {
    return multiplyAdd(series(x, higher...), x, wide(c0));
  }
}

/// ln |x|, within 2e-12 of itself. Zero and infinity give finite numbers that no exponent makes up
/// for.
F64x2 logarithm(F64x2 x) {
  x = __builtin_elementwise_abs(x);
  // x = 2^n m, with m between sqrt(1/2) and sqrt(2). The bias keeps n positive.
  constexpr uint64_t kRootOfHalf = std::bit_cast<uint64_t>(std::numbers::sqrt2 / 2);
  const U64x2 n = (std::bit_cast<U64x2>(x) + ((uint64_t{1024} << 52) - kRootOfHalf)) >> 52;
  const auto m = std::bit_cast<F64x2>(std::bit_cast<U64x2>(x) - ((n - 1024) << 52));
  const F64x2 whole =
      std::bit_cast<F64x2>(n | std::bit_cast<U64x2>(wide(0x1p52))) - wide(0x1p52 + 1024);
  // ln m = 2 artanh s.
  const F64x2 s = (m - wide(1)) / (m + wide(1));
  const F64x2 rest = s * series(s * s, 2, 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13);
  const F64x2 result = multiplyAdd(whole, wide(std::numbers::ln2), rest);
  return __builtin_elementwise_abs(whole) > wide(200) ? whole * wide(1e200) : result;
}

/// e^x, within 3e-10 of itself, wherever a float can hold that.
F64x2 exponential(F64x2 x) {
  x = atMost(atLeast(x, wide(-110)), wide(110));
  // A sum this large has no fraction bits, so the addition rounds to a whole number.
  const F64x2 rounder = wide(0x1.8p52 + 1023);
  const F64x2 rounded = multiplyAdd(x, wide(std::numbers::log2e), rounder);
  const F64x2 r = multiplyAdd(rounded - rounder, wide(-std::numbers::ln2), x);
  return series(r, 1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320) *
         std::bit_cast<F64x2>(std::bit_cast<U64x2>(rounded) << 52);
}

/// The power, given that of |x|.
F32x4 withSpecialCases(F32x4 power, F32x4 x, F32x4 y) {
  const I32x4 isWhole = __builtin_elementwise_trunc(y) == y;
  const I32x4 isOdd = isWhole & (__builtin_elementwise_trunc(y * 0.5F) * 2 != y);
  const I32x4 hasNoRoot = (x < 0) & (x > -kInfinity) & ~isWhole;
  // NOLINTNEXTLINE(misc-redundant-expression)
  const I32x4 isNan = hasNoRoot | (x != x) | (y != y);
  const I32x4 isOne = (y == 0) | (x == 1) | ((x == -1) & (abs(y) == kInfinity));
  power = std::bit_cast<F32x4>(asInts(power) | (asInts(x) & isOdd & INT32_MIN));
  return isOne ? splat(1) : (isNan ? splat(std::numeric_limits<float>::quiet_NaN()) : power);
}

/// `count` is a multiple of kLanes, up to kBatch.
[[gnu::noinline]] void powBatch(const float* x, const float* y, float* result, size_t count) {
  double logarithms[kBatch];
  float powers[kBatch];
  for (size_t i = 0; i < count; i += 2) {
    store(logarithms + i, logarithm(loadDoubled(x + i)) * loadDoubled(y + i));
  }
  for (size_t i = 0; i < count; i += 2) {
    storeAsFloats(powers + i, exponential(load<F64x2>(logarithms + i)));
  }
  for (size_t i = 0; i < count; i += kLanes) {
    const F32x4 base = load(x + i);
    const F32x4 exponent = load(y + i);
    F32x4 power = load(powers + i);
    // Only a positive base gets past the first test, and a NaN or an infinity in the exponent fails
    // the second.
    if (anyLane(~((base > 0) & (abs(exponent) < constant(kInfinity))))) {
      power = withSpecialCases(power, base, exponent);
    }
    store(result + i, power);
  }
}

}  // namespace

void powF32(const float* bases, const float* exponents, float* result, size_t count) {
  const size_t whole = count / kLanes * kLanes;
  for (size_t i = 0; i < whole; i += kBatch) {
    powBatch(bases + i, exponents + i, result + i, std::min(kBatch, whole - i));
  }
  if (whole == count) return;
  float x[kLanes];
  float y[kLanes];
  store(x, loadPartial(bases + whole, count - whole));
  store(y, loadPartial(exponents + whole, count - whole));
  powBatch(x, y, x, kLanes);
  storePartial(result + whole, load(x), count - whole);
}

}  // namespace heddle::cpu
