#include "cpu/micro/element_loops.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/error.h"
#include "cpu/micro/math.h"
#include "cpu/micro/ops/power.h"
#include "cpu/micro/unary.h"

namespace heddle::cpu {
namespace {

using simd::F32x4;
using simd::kLanes;
using simd::narrowed;
using simd::truthOf;

/// Calls a function with as many operands as it takes; `operand(k)` fetches one.
template <class Function, class Fetch>
[[gnu::always_inline]] inline auto apply(Fetch operand) {
  using T = decltype(operand(0));
  if constexpr (std::is_invocable_v<Function, T>) {
    return Function{}(operand(0));
  } else if constexpr (std::is_invocable_v<Function, T, T>) {
    return Function{}(operand(0), operand(1));
  } else {
    return Function{}(operand(0), operand(1), operand(2));
  }
}

template <class T, class Function>
[[gnu::always_inline]] inline void applyAt(const Strip& strip, size_t i) {
  auto value =
      apply<Function>([&](size_t k) { return static_cast<const T*>(strip.operands[k])[i]; });
  static_cast<decltype(value)*>(strip.result)[i] = value;
}

/// The loop for a function of single elements that is slow, or rarely used.
template <class T, class Function>
constexpr ElementLoop scalarLoop(Function /*function*/) {
  return [](const Strip& given) {
    const Strip strip = given;  // A copy cannot alias the result, so it stays in registers.
#pragma clang loop vectorize(disable) unroll(disable)
    for (size_t i = 0; i < strip.count; ++i) applyAt<T, Function>(strip, i);
  };
}

/// The loop for a function of single elements that the compiler can vectorise. That is safe even
/// where the result overwrites an operand, since no element depends on another.
template <class T, class Function>
constexpr ElementLoop lanesLoop(Function /*function*/) {
  return [](const Strip& given) {
    const Strip strip = given;
#pragma clang loop vectorize(assume_safety) interleave(disable) unroll(disable)
    for (size_t i = 0; i < strip.count; ++i) applyAt<T, Function>(strip, i);
  };
}

/// The loop for a function of F32x4.
template <class Function>
constexpr ElementLoop vectorLoop(Function /*function*/) {
  return [](const Strip& given) {
    const Strip strip = given;
    auto* result = static_cast<float*>(strip.result);
    size_t i = 0;
    const auto at = [&](size_t k) { return static_cast<const float*>(strip.operands[k]) + i; };
    for (; i + kLanes <= strip.count; i += kLanes) {
      simd::store(result + i, apply<Function>([&](size_t k) { return simd::load(at(k)); }));
    }
    if (const size_t rest = strip.count - i; rest > 0) {
      const F32x4 last = apply<Function>([&](size_t k) { return simd::loadPartial(at(k), rest); });
      simd::storePartial(result + i, last, rest);
    }
  };
}

/// The loop that compares the first operand with operand kOther, for elements of 32 bits. It writes
/// 16 bools in each iteration.
template <class T, size_t kOther = 1, class Compare>
constexpr ElementLoop wordComparisonLoop(Compare /*compare*/) {
  return [](const Strip& given) {
    using Bools = int8_t __attribute__((vector_size(16)));
    using Words [[gnu::vector_size(16)]] = T;
    const auto* a = static_cast<const T*>(given.operands[0]);
    const auto* b = static_cast<const T*>(given.operands[kOther]);
    auto* result = static_cast<int8_t*>(given.result);
    const size_t count = given.count;
    size_t i = 0;
    const auto mask = [&](size_t vector) {
      return Compare{}(simd::load<Words>(a + i + vector * kLanes),
                       simd::load<Words>(b + i + vector * kLanes));
    };
    for (; i + sizeof(Bools) <= count; i += sizeof(Bools)) {
      const auto masks = narrowed(narrowed(mask(0), mask(1)), narrowed(mask(2), mask(3)));
      simd::store(result + i, -std::bit_cast<Bools>(masks));
    }
#pragma clang loop vectorize(disable) unroll(disable)
    for (; i < count; ++i) result[i] = Compare{}(a[i], b[i]);
  };
}

template <UnaryFloatLoop Loop>
void unaryLoop(const Strip& strip) {
  Loop(static_cast<const float*>(strip.operands[0]), static_cast<float*>(strip.result),
       strip.count);
}

template <class T>
void select(const Strip& strip) {
  const auto* condition = static_cast<const uint8_t*>(strip.operands[0]);
  const auto* yes = static_cast<const T*>(strip.operands[1]);
  const auto* no = static_cast<const T*>(strip.operands[2]);
  auto* result = static_cast<T*>(strip.result);
  const size_t count = strip.count;
  size_t i = 0;
  if constexpr (sizeof(T) == sizeof(float)) {
    using simd::U32x4;
    for (; i + kLanes <= count; i += kLanes) {
      const U32x4 bytes =
          simd::load<uint32_t>(condition + i) & U32x4{0xFF, 0xFF00, 0xFF0000, 0xFF000000};
      simd::store(result + i, bytes == 0 ? simd::load<U32x4>(no + i) : simd::load<U32x4>(yes + i));
    }
  }
#pragma clang loop vectorize(assume_safety) interleave(disable) unroll(disable)
  for (; i < count; ++i) {
    // A branch would often be mispredicted.
    const T mask = condition[i] != 0 ? ~T{0} : 0;
    result[i] = (yes[i] & mask) | (no[i] & ~mask);
  }
}

ElementLoop selectLoop(DType dtype) {
  switch (bitsOf(dtype)) {
    case 8: return select<uint8_t>;
    case 16: return select<uint16_t>;
    case 32: return select<uint32_t>;
    case 64: return select<uint64_t>;
    default: return nullptr;
  }
}

template <class T>
constexpr ElementLoop comparisonLoop(Opcode opcode) {
  const auto loopOf = []<class Compare>(Compare compare) {
    if constexpr (sizeof(T) == sizeof(float)) {
      return wordComparisonLoop<T>(compare);
    } else {
      return lanesLoop<T>([](T a, T b) { return Compare{}(a, b); });
    }
  };
  switch (opcode) {
    case Opcode::Equal: return loopOf(std::equal_to());
    case Opcode::Less: return loopOf(std::less());
    case Opcode::LessOrEqual: return loopOf(std::less_equal());
    default: return nullptr;
  }
}

// These return NaN if either argument is NaN.
F32x4 lesser(F32x4 a, F32x4 b) {
  return b <= simd::constant(simd::kInfinity) ? simd::atMost(a, b) : b;
}
F32x4 greater(F32x4 a, F32x4 b) {
  return b <= simd::constant(simd::kInfinity) ? simd::atLeast(a, b) : b;
}

void powLoop(const Strip& strip) {
  powF32(static_cast<const float*>(strip.operands[0]), static_cast<const float*>(strip.operands[1]),
         static_cast<float*>(strip.result), strip.count);
}

float floatRemainder(float a, float b) {
  // Below this limit, a double has the bits to make the quotient and the product exact.
  const double quotient = std::trunc(double{a} / b);
  if (!(std::abs(quotient) < 0x1p26 && std::isfinite(b))) return std::fmod(double{a}, double{b});
  return std::copysign(static_cast<float>(a - quotient * b), a);
}

constexpr ElementLoop float32Loop(Opcode opcode) {
  using enum Opcode;
  using V = F32x4;
  switch (opcode) {
    case Abs: return vectorLoop([](V x) { return simd::abs(x); });
    case Neg: return vectorLoop([](V x) { return -x; });
    case Sign:
      return vectorLoop([](V x) { return x > 0 ? simd::splat(1) : (x < 0 ? simd::splat(-1) : x); });
    case Floor: return vectorLoop([](V x) { return __builtin_elementwise_floor(x); });
    case Ceil: return vectorLoop([](V x) { return __builtin_elementwise_ceil(x); });
    case Round: return vectorLoop([](V x) { return __builtin_elementwise_nearbyint(x); });
    case Reciprocal: return vectorLoop([](V x) { return 1 / x; });
    case Sqrt: return vectorLoop([](V x) { return __builtin_elementwise_sqrt(x); });
    case Exp: return unaryLoop<expF32>;
    case Log: return unaryLoop<logF32>;
    case Erf: return unaryLoop<erfF32>;
    case Tanh: return unaryLoop<tanhF32>;
    case Sin: return unaryLoop<sinF32>;
    case Cos: return unaryLoop<cosF32>;
    case Tan: return unaryLoop<tanF32>;
    case Asin: return unaryLoop<asinF32>;
    case Acos: return unaryLoop<acosF32>;
    case Atan: return unaryLoop<atanF32>;
    case Sinh: return unaryLoop<sinhF32>;
    case Cosh: return unaryLoop<coshF32>;
    case Asinh: return unaryLoop<asinhF32>;
    case Acosh: return unaryLoop<acoshF32>;
    case Atanh: return unaryLoop<atanhF32>;
    case Pow: return powLoop;
    case Fmod: return scalarLoop<float>([](float a, float b) { return floatRemainder(a, b); });
    case Square: return vectorLoop([](V x) { return x * x; });
    case Cube: return vectorLoop([](V x) { return x * x * x; });
    case PowHalf:  // Unlike a square root, pow gives +0 for -0 and infinity for -infinity.
      return vectorLoop(
          [](V x) { return x == -simd::kInfinity ? -x : __builtin_elementwise_sqrt(x) + 0; });
    case Relu: return unaryLoop<reluF32>;
    case Sigmoid: return unaryLoop<sigmoidF32>;
    case Silu: return unaryLoop<siluF32>;
    case Gelu: return unaryLoop<geluF32>;
    case GeluTanh: return unaryLoop<geluTanhF32>;
    case HardSwish: return unaryLoop<hardSwishF32>;
    case Add: return vectorLoop([](V a, V b) { return a + b; });
    case Sub: return vectorLoop([](V a, V b) { return a - b; });
    case Mul: return vectorLoop([](V a, V b) { return a * b; });
    case Div: return vectorLoop([](V a, V b) { return a / b; });
    case Min: return vectorLoop([](V a, V b) { return lesser(a, b); });
    case Max: return vectorLoop([](V a, V b) { return greater(a, b); });
    case PRelu: return vectorLoop([](V x, V slope) { return x < 0 ? x * slope : x; });
    case Swish: return vectorLoop([](V x, V alpha) { return x * simd::sigmoid(x * alpha); });
    case Clip: return vectorLoop([](V x, V low, V high) { return lesser(greater(x, low), high); });
    case HardSigmoid:
      return vectorLoop([](V x, V alpha, V beta) { return simd::clamp(x * alpha + beta, 0, 1); });
    case IsNaN: return wordComparisonLoop<float, 0>(std::not_equal_to());
    default: return comparisonLoop<float>(opcode);
  }
}

constexpr ElementLoop float64Loop(Opcode opcode) {
  using enum Opcode;
  using T = double;
  switch (opcode) {
    case Abs: return lanesLoop<T>([](T x) { return std::abs(x); });
    case Neg: return lanesLoop<T>([](T x) { return -x; });
    case Sign: return scalarLoop<T>([](T x) { return std::abs(x) > 0 ? std::copysign(1, x) : x; });
    case Floor: return scalarLoop<T>([](T x) { return std::floor(x); });
    case Ceil: return scalarLoop<T>([](T x) { return std::ceil(x); });
    case Round: return scalarLoop<T>([](T x) { return std::nearbyint(x); });
    case Reciprocal: return lanesLoop<T>([](T x) { return 1 / x; });
    case Sqrt: return lanesLoop<T>([](T x) { return std::sqrt(x); });
    case Exp: return scalarLoop<T>([](T x) { return std::exp(x); });
    case Log: return scalarLoop<T>([](T x) { return std::log(x); });
    case Erf: return scalarLoop<T>([](T x) { return std::erf(x); });
    case Sin: return scalarLoop<T>([](T x) { return std::sin(x); });
    case Cos: return scalarLoop<T>([](T x) { return std::cos(x); });
    case Tan: return scalarLoop<T>([](T x) { return std::tan(x); });
    case Asin: return scalarLoop<T>([](T x) { return std::asin(x); });
    case Acos: return scalarLoop<T>([](T x) { return std::acos(x); });
    case Atan: return scalarLoop<T>([](T x) { return std::atan(x); });
    case Sinh: return scalarLoop<T>([](T x) { return std::sinh(x); });
    case Cosh: return scalarLoop<T>([](T x) { return std::cosh(x); });
    case Tanh: return scalarLoop<T>([](T x) { return std::tanh(x); });
    case Asinh: return scalarLoop<T>([](T x) { return std::asinh(x); });
    case Acosh: return scalarLoop<T>([](T x) { return std::acosh(x); });
    case Atanh: return scalarLoop<T>([](T x) { return std::atanh(x); });
    case Add: return lanesLoop<T>([](T a, T b) { return a + b; });
    case Sub: return lanesLoop<T>([](T a, T b) { return a - b; });
    case Mul: return lanesLoop<T>([](T a, T b) { return a * b; });
    case Div: return lanesLoop<T>([](T a, T b) { return a / b; });
    case Fmod: return scalarLoop<T>([](T a, T b) { return std::fmod(a, b); });
    case Pow: return scalarLoop<T>([](T a, T b) { return std::pow(a, b); });
    case Min: return scalarLoop<T>([](T a, T b) { return b < a || std::isnan(b) ? b : a; });
    case Max: return scalarLoop<T>([](T a, T b) { return b > a || std::isnan(b) ? b : a; });
    case IsNaN: return scalarLoop<T>([](T x) { return std::isnan(x); });
    default: return comparisonLoop<T>(opcode);
  }
}

/// The operations for which signed and unsigned integers have the same bits.
template <std::unsigned_integral T>
constexpr ElementLoop wrappingLoop(Opcode opcode) {
  using enum Opcode;
  switch (opcode) {
    case Neg: return lanesLoop<T>([](T x) -> T { return 0 - x; });
    case BitwiseNot: return lanesLoop<T>([](T x) -> T { return ~x; });
    case Add: return lanesLoop<T>([](T a, T b) -> T { return a + b; });
    case Sub: return lanesLoop<T>([](T a, T b) -> T { return a - b; });
    case Mul: return lanesLoop<T>([](T a, T b) -> T { return a * b; });
    case BitwiseAnd: return lanesLoop<T>([](T a, T b) -> T { return a & b; });
    case BitwiseOr: return lanesLoop<T>([](T a, T b) -> T { return a | b; });
    case BitwiseXor: return lanesLoop<T>([](T a, T b) -> T { return a ^ b; });
    case ShiftLeft:
      return scalarLoop<T>([](T x, T n) -> T { return n < sizeof(T) * 8 ? x << n : 0; });
    default: return nullptr;
  }
}

template <class T>
T quotientOf(T a, T b) {
  if (b == 0) fail(ErrorCode::InvalidArgument, "integer division by zero");
  // Dividing the least value by -1 traps.
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) return 0 - static_cast<uint64_t>(a);
  return a / b;
}

template <class T>
T remainderOf(T a, T b) {
  return a - static_cast<uint64_t>(quotientOf(a, b)) * b;
}

template <class T>
T moduloOf(T a, T b) {
  const T rest = remainderOf(a, b);
  // A branch would often be mispredicted.
  const bool differsInSign = (rest != 0) & std::cmp_less(rest ^ b, 0);
  return rest + (b & (0 - T{differsInSign}));
}

template <class T>
T powerOf(T base, T exponent) {
  uint64_t factor = base;
  uint64_t bits = exponent;
  if (std::cmp_less(exponent, 0)) {
    factor = quotientOf<T>(1, base);
    bits = 0 - bits;
  }
  uint64_t result = 1;
  for (; bits != 0; bits >>= 1, factor *= factor) {
    if ((bits & 1) != 0) result *= factor;
  }
  return static_cast<T>(result);
}

/// For int64_t and uint64_t.
template <class T>
constexpr ElementLoop wideIntegerLoop(Opcode opcode) {
  using enum Opcode;
  switch (opcode) {
    case Abs:
      return scalarLoop<T>([](T x) -> T { return x > 0 ? x : 0 - static_cast<uint64_t>(x); });
    case Sign: return scalarLoop<T>([](T x) -> T { return x > 0 ? 1 : (x == 0 ? 0 : -1); });
    case Div: return scalarLoop<T>([](T a, T b) { return quotientOf(a, b); });
    case Mod: return scalarLoop<T>([](T a, T b) { return moduloOf(a, b); });
    case Fmod: return scalarLoop<T>([](T a, T b) { return remainderOf(a, b); });
    case Pow: return scalarLoop<T>([](T a, T b) { return powerOf(a, b); });
    case Min: return lanesLoop<T>([](T a, T b) { return b < a ? b : a; });
    case Max: return lanesLoop<T>([](T a, T b) { return b > a ? b : a; });
    case ShiftRight:
      return scalarLoop<T>(
          [](T x, T n) { return static_cast<uint64_t>(n) < 64 ? x >> n : x >> 63 >> 1; });
    default:
      return isPredicate(opcode) ? comparisonLoop<T>(opcode) : wrappingLoop<uint64_t>(opcode);
  }
}

/// What has no loop here is computed in int64.
constexpr ElementLoop int32Loop(Opcode opcode) {
  using enum Opcode;
  using T = int32_t;
  switch (opcode) {
    case Abs:
      return lanesLoop<T>([](T x) -> T { return x > 0 ? x : 0 - static_cast<uint32_t>(x); });
    case Div: return scalarLoop<T>([](T a, T b) { return quotientOf(a, b); });
    case Min: return lanesLoop<T>([](T a, T b) { return b < a ? b : a; });
    case Max: return lanesLoop<T>([](T a, T b) { return b > a ? b : a; });
    default:
      return isPredicate(opcode) ? comparisonLoop<T>(opcode) : wrappingLoop<uint32_t>(opcode);
  }
}

/// Any byte other than 0 counts as true, since a model file may hold such bytes.
constexpr ElementLoop boolLoop(Opcode opcode) {
  using T = uint8_t;
  switch (opcode) {
    case Opcode::Not: return lanesLoop<T>([](T x) -> T { return truthOf(x) ^ truthOf(1); });
    case Opcode::And: return lanesLoop<T>([](T a, T b) { return truthOf(std::min(a, b)); });
    case Opcode::Or: return lanesLoop<T>([](T a, T b) { return truthOf(a | b); });
    case Opcode::Xor: return lanesLoop<T>([](T a, T b) -> T { return truthOf(a) ^ truthOf(b); });
    case Opcode::Equal: return lanesLoop<T>([](T a, T b) { return truthOf(a) == truthOf(b); });
    default: return nullptr;
  }
}

std::string_view stringOf(uint64_t handle) {
  const auto* string = std::bit_cast<const std::string*>(static_cast<uintptr_t>(handle));
  return string == nullptr ? std::string_view() : *string;
}

ElementLoop stringLoop(Opcode opcode) {
  if (opcode != Opcode::Equal) return nullptr;
  return scalarLoop<uint64_t>([](uint64_t a, uint64_t b) { return stringOf(a) == stringOf(b); });
}

/// A fused program has only float32 and bool. An unfused opcode needs a loop for the widest floats
/// or the widest integers, to which narrower dtypes are converted.
constexpr bool hasLoop(Opcode opcode) {
  if (opcode == Opcode::Where) return true;
  if (isConnective(opcode)) return boolLoop(opcode) != nullptr;
  if (isFusible(opcode)) return float32Loop(opcode) != nullptr;
  return float64Loop(opcode) != nullptr || wideIntegerLoop<int64_t>(opcode) != nullptr;
}

#define HEDDLE_OPCODE(name, ...) static_assert(hasLoop(Opcode::name), #name " needs a loop");
HEDDLE_OPCODES(HEDDLE_OPCODE)
#undef HEDDLE_OPCODE

}  // namespace

ElementLoop findElementLoop(Opcode opcode, DType dtype) {
  if (opcode == Opcode::Where) return selectLoop(dtype);
  switch (dtype) {
    case DType::Float32: return float32Loop(opcode);
    case DType::Float64: return float64Loop(opcode);
    case DType::Int32: return int32Loop(opcode);
    case DType::Uint8:
      return isPredicate(opcode) ? comparisonLoop<uint8_t>(opcode) : wrappingLoop<uint8_t>(opcode);
    case DType::Int64: return wideIntegerLoop<int64_t>(opcode);
    case DType::Uint64: return wideIntegerLoop<uint64_t>(opcode);
    case DType::Bool: return boolLoop(opcode);
    case DType::String: return stringLoop(opcode);
    default: return nullptr;
  }
}

}  // namespace heddle::cpu
