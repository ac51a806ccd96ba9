// The loops that reduce a contiguous run of floats, for microkernels to inline.
#pragma once

#include <algorithm>

#include "cpu/micro/simd.h"

namespace heddle::cpu::simd {

/// The most elements that are summed in float32 before the sum is widened.
inline constexpr size_t kSumRun = 512;

/// Folds `length` floats into four chains, which hide the latency of `step(chain, vector)`, and
/// joins those with `join`. The last vector is filled up with `filler`.
template <class Step, class Join>
[[gnu::always_inline]] inline F32x4 foldVectors(const float* x, size_t length, float start,
                                                float filler, Step step, Join join) {
  F32x4 a = splat(start);
  F32x4 b = a;
  F32x4 c = a;
  F32x4 d = a;
  for (; length >= 4 * kLanes; length -= 4 * kLanes, x += 4 * kLanes) {
    a = step(a, load(x));
    b = step(b, load(x + kLanes));
    c = step(c, load(x + 2 * kLanes));
    d = step(d, load(x + 3 * kLanes));
  }
  for (; length >= kLanes; length -= kLanes, x += kLanes) a = step(a, load(x));
  if (length > 0) b = step(b, loadPartial(x, length, filler));
  return join(join(a, b), join(c, d));
}

/// The total of what `step(sum, vector)` adds for each vector. It must add nothing for `filler`.
template <class Step>
[[gnu::always_inline]] inline double sumVectors(const float* x, size_t length, float filler,
                                                Step step) {
  double total = 0;
  for (size_t done = 0; done < length; done += kSumRun) {
    total += sumOfLanes(foldVectors(x + done, std::min(kSumRun, length - done), 0, filler, step,
                                    [](F32x4 a, F32x4 b) { return a + b; }));
  }
  return total;
}

[[gnu::always_inline]] inline double sumOf(const float* x, size_t length) {
  return sumVectors(x, length, 0, [](F32x4 sum, F32x4 vector) { return sum + vector; });
}

/// Joins the lanes of a vector with an operation on vectors.
template <class Join>
[[gnu::always_inline]] inline float foldLanes(F32x4 x, Join join) {
  x = join(x, __builtin_shufflevector(x, x, 2, 3, 0, 1));
  return join(x, __builtin_shufflevector(x, x, 1, 0, 3, 2))[0];
}

}  // namespace heddle::cpu::simd
