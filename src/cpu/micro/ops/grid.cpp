#include "cpu/micro/ops/grid.h"

#include <algorithm>

#include "cpu/micro/math.h"
#include "cpu/micro/ops/doubles.h"

namespace heddle::cpu {
namespace {

using namespace simd;

using U32x2 = uint32_t __attribute__((vector_size(8)));

constexpr double kCubicSlope = -0.75;
/// Beyond every image, and small enough that its neighbours are distinct numbers.
constexpr double kFarAway = 0x1p40;

F64x2 clamp(F64x2 x, double low, double high) {
  return atMost(atLeast(x, F64x2{} + low), F64x2{} + high);
}

/// For distances up to 1 if the sample is linear, and up to 2 if it is cubic.
F64x2 weightAt(F64x2 x, size_t taps) {
  if (taps < 4) return 1 - x;
  return x < 1 ? ((kCubicSlope + 2) * x - (kCubicSlope + 3)) * x * x + 1
               : kCubicSlope * (x - 1) * (x - 2) * (x - 2);
}

}  // namespace

void findGridTaps(const GridMode& given, const double* coordinates, size_t step, size_t length,
                  size_t stride, GridTaps* taps) {
  using enum GridMode::Padding;
  const GridMode mode = given;
  const auto last = static_cast<double>(length - 1);
  // The mirrors are on the outermost elements, or half a step beyond them.
  const double gap = mode.alignsCorners ? 0 : 1;
  const double period = std::max(2 * (last + gap), 1.0);

  double places[kGridPoints];
#pragma nounroll
  for (size_t i = 0; i < kGridPoints; i += 2, coordinates += 2 * step) {
    const F64x2 coordinate = {coordinates[0], coordinates[step]};
    F64x2 place = clamp((coordinate * (last + gap) + last) * 0.5, -kFarAway, kFarAway);
    if (mode.taps == 1) {
      // The grid is rarely more exact than float32, so that is the precision in which ties are
      // ties.
      float narrow[2];
      storeAsFloats(narrow, place);
      place = __builtin_elementwise_nearbyint(loadDoubled(narrow));
    }
    store(places + i, place);
  }

  for (size_t tap = 0; tap < mode.taps; ++tap) {
    const double shift = static_cast<double>(tap) - (mode.taps == 4 ? 1 : 0);
    for (size_t i = 0; i < kGridPoints; i += 2) {
      const auto place = load<F64x2>(places + i);
      F64x2 at = __builtin_elementwise_floor(place) + shift;
      F64x2 weight = weightAt(__builtin_elementwise_abs(at - place), mode.taps);
      if (mode.padding == Reflection) {
        at -= __builtin_elementwise_floor(at / period) * period;
        at = at > last ? period - gap - at : at;
      }
      // In this order of operands, a NaN becomes 0.
      const F64x2 inside = atMost(atLeast(F64x2{}, at), F64x2{} + last);
      if (mode.padding == Zeros)
        weight = __builtin_elementwise_abs(at - inside) > 0 ? F64x2{} : weight;
      store(taps[tap].weights + i, weight);
      // The sum has the whole number in its lowest bits.
      const auto bits = std::bit_cast<U32x4>(inside * static_cast<double>(stride) + 0x1p52);
      store<U32x2>(taps[tap].offsets + i, __builtin_shufflevector(bits, bits, 0, 2));
    }
  }
}

void joinGridTaps(const GridTaps& first, const GridTaps& second, GridTaps& both) {
#pragma nounroll
  for (size_t i = 0; i < kGridPoints; i += kLanes) {
    store(both.offsets + i, load<U32x4>(first.offsets + i) + load<U32x4>(second.offsets + i));
    for (const size_t at : {i, i + 2}) {
      store(both.weights + at, load<F64x2>(first.weights + at) * load<F64x2>(second.weights + at));
    }
  }
}

void addGridTaps(const GridTaps& taps, const GridChannels& given, bool starts, const float* input,
                 float* output) {
  const GridChannels channels = given;
  float weights[kGridPoints];
#pragma nounroll
  for (size_t i = 0; i < kGridPoints; i += 2)
    storeAsFloats(weights + i, load<F64x2>(taps.weights + i));
  const size_t whole = channels.points / kLanes * kLanes;
  for (size_t channel = 0; channel < channels.count; ++channel) {
    const auto termsAt = [&](size_t i) {
      const uint32_t* at = taps.offsets + i;
      const F32x4 x = {input[at[0]], input[at[1]], input[at[2]], input[at[3]]};
      const F32x4 weight = load(weights + i);
      return weight == 0 ? F32x4{} : x * weight;
    };
    for (size_t i = 0; i < whole; i += kLanes) {
      store(output + i, termsAt(i) + (starts ? F32x4{} : load(output + i)));
    }
    if (const size_t rest = channels.points - whole; rest > 0) {
      storePartial(output + whole, termsAt(whole) + loadPartial(output + whole, starts ? 0 : rest),
                   rest);
    }
    input += channels.inputStride;
    output += channels.outputStride;
  }
}

}  // namespace heddle::cpu
