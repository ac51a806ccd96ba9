#include "cpu/micro/resample.h"

#include <algorithm>
#include <span>

#include "cpu/micro/integer/simd.h"
#include "cpu/micro/math.h"

namespace heddle::cpu {
namespace {

using simd::F32x4;
using simd::kLanes;

[[gnu::always_inline]] inline F32x4 loadBytes(const uint8_t* from) {
#ifdef __wasm_simd128__
  return wasm_f32x4_convert_i32x4(
      wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(wasm_v128_load32_zero(from))));
#else
  return __builtin_convertvector(simd::I32x4{from[0], from[1], from[2], from[3]}, F32x4);
#endif
}

/// `Count` vectors of one sample. `read(position, v)` gives vector `v` at a position.
template <size_t Count, class Read, class Write>
[[gnu::always_inline]] inline void sumTaps(const Resampling& job, size_t sample, Read read,
                                           Write write) {
  const std::span taps(job.taps + job.starts[sample], job.taps + job.starts[sample + 1]);
  F32x4 sums[Count];
  for (F32x4& sum : sums) sum = simd::splat(taps.empty() ? static_cast<float>(job.fill) : 0);
  for (const Tap& tap : taps) {
    const F32x4 weight = simd::splat(static_cast<float>(tap.weight));
    for (size_t v = 0; v < Count; ++v) {
      sums[v] = simd::multiplyAdd(read(tap.position - job.origin, v), weight, sums[v]);
    }
  }
  for (size_t v = 0; v < Count; ++v) write(v, sums[v]);
}

/// One outer index, with the lanes along the inner axis.
void resampleAlongInner(const Resampling job, const float* input, float* output) {
  const size_t inner = job.inner;
  for (size_t sample = 0; sample < job.samples; ++sample, output += inner) {
    size_t i = 0;
    const auto read = [&](size_t at, size_t v) {
      return simd::load(input + at * inner + i + v * kLanes);
    };
    const auto write = [&](size_t v, F32x4 sum) { simd::store(output + i + v * kLanes, sum); };
    for (; i + 4 * kLanes <= inner; i += 4 * kLanes) sumTaps<4>(job, sample, read, write);
    for (; i + kLanes <= inner; i += kLanes) sumTaps<1>(job, sample, read, write);
    if (i == inner) continue;
    sumTaps<1>(
        job, sample,
        [&](size_t at, size_t) { return simd::loadPartial(input + at * inner + i, inner - i); },
        [&](size_t, F32x4 sum) { simd::storePartial(output + i, sum, inner - i); });
  }
}

/// Without an inner axis, `Count` vectors of outer indices share the work of reading the taps.
template <size_t Count>
void resampleAcrossOuter(const Resampling job, const float* input, float* output) {
  const size_t from = job.inputStride;
  const size_t to = job.outputStride;
  for (size_t sample = 0; sample < job.samples; ++sample) {
    sumTaps<Count>(
        job, sample,
        [&](size_t at, size_t v) {
          const float* first = input + at + v * kLanes * from;
          return F32x4{first[0], first[from], first[2 * from], first[3 * from]};
        },
        [&](size_t v, F32x4 sum) {
          float* first = output + sample + v * kLanes * to;
          for (size_t lane = 0; lane < kLanes; ++lane) first[lane * to] = sum[lane];
        });
  }
}

/// With pixels of two to four channels, a vector is a pixel, and four outer indices share the work
/// of reading the taps. Spare lanes reach into the next pixel, wherever the row has one.
void resamplePixels(const Resampling job, const float* input, float* output) {
  const size_t inner = job.inner;
  for (size_t sample = 0; sample < job.samples; ++sample) {
    sumTaps<kLanes>(
        job, sample,
        [&](size_t at, size_t row) {
          const float* pixel = input + row * job.inputStride + at * inner;
          return at * inner + kLanes <= job.inputStride ? simd::load(pixel)
                                                        : simd::loadPartial(pixel, inner);
        },
        [&](size_t row, F32x4 sum) {
          float* pixel = output + row * job.outputStride + sample * inner;
          if ((job.samples - sample) * inner >= kLanes) return simd::store(pixel, sum);
          simd::storePartial(pixel, sum, inner);
        });
  }
}

}  // namespace

void resampleFloats(const Resampling& job, const float* input, float* output) {
  size_t outer = 0;
  const auto inGroups = [&](size_t group, auto kernel) {
    for (; outer + group <= job.outer; outer += group) {
      kernel(job, input + outer * job.inputStride, output + outer * job.outputStride);
    }
  };
  if (job.inner == 1) {
    inGroups(2 * kLanes, resampleAcrossOuter<2>);
    inGroups(kLanes, resampleAcrossOuter<1>);
  } else if (job.inner <= kLanes) {
    inGroups(kLanes, resamplePixels);
  }
  inGroups(1, resampleAlongInner);
}

void resampleBytes(const Resampling& given, const uint8_t* input, float* output) {
  const Resampling job = given;
  for (size_t outer = 0; outer < job.outer; ++outer) {
    for (size_t sample = 0; sample < job.samples; ++sample) {
      // The last block steps back to overlap the one before, so there is no tail.
      for (size_t next = 0; next < job.inner; next += kLeastInnerOfBytes) {
        const size_t i = std::min(next, job.inner - kLeastInnerOfBytes);
        const uint8_t* from = input + outer * job.inputStride + i;
        float* to = output + outer * job.outputStride + sample * job.inner + i;
        sumTaps<kLeastInnerOfBytes / kLanes>(
            job, sample,
            [&](size_t at, size_t v) { return loadBytes(from + at * job.inner + v * kLanes); },
            [&](size_t v, F32x4 sum) { simd::store(to + v * kLanes, sum); });
      }
    }
  }
}

void roundToBytes(const float* values, size_t count, uint8_t* bytes) {
  // A sum this large has no fraction bits, so the addition rounds to a whole number.
  const auto rounded = [](F32x4 x) {
    const F32x4 inRange = simd::atMost(simd::atLeast(F32x4{}, x), simd::constant(255));
    return simd::asInts(inRange + simd::constant(0x1p23F)) - simd::asInts(simd::constant(0x1p23F));
  };
  size_t i = 0;
  const auto part = [&](size_t v) { return rounded(simd::load(values + i + v * kLanes)); };
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    simd::store(bytes + i, simd::narrowToBytes({part(0), part(1), part(2), part(3)}));
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (; i < count; ++i) bytes[i] = static_cast<uint8_t>(rounded(simd::splat(values[i]))[0]);
}

}  // namespace heddle::cpu
