#include "cpu/micro/resample.h"

#include <span>

#include "cpu/micro/simd.h"

namespace heddle::cpu {
namespace {

using simd::F32x4;
using simd::kLanes;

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
  }
  inGroups(1, resampleAlongInner);
}

}  // namespace heddle::cpu
