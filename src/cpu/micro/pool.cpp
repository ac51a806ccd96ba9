#include "cpu/micro/pool.h"

#include <algorithm>
#include <limits>
#include <type_traits>

#include "cpu/micro/simd.h"

namespace heddle::cpu {
namespace {

using simd::F32x4;
using simd::I32x4;

template <class T>
using Vector [[gnu::vector_size(16)]] = T;

/// Folds the taps of each window into `initial` with `combine`, and stores what `finish` gives.
template <class T, class Combine, class Finish>
void pool(PoolRun run, const void* input, void* output, T initial, Combine combine, Finish finish) {
  using V = Vector<T>;
  constexpr size_t kLanes = sizeof(V) / sizeof(T);
  if (run.step == run.channels) {
    // With a stride of one, the whole run is like a single window of many channels.
    run.channels *= run.windows;
    run.windows = 1;
  }
  const auto broadcast = [](T value) { return value - V{}; };
  size_t window = 0;
  if constexpr (std::is_same_v<T, float>) {
    // With one channel, the lanes are neighbouring windows.
    for (; run.channels == 1 && window + kLanes <= run.windows; window += kLanes) {
      const float* first = static_cast<const float*>(input) + window * run.step;
      V result = broadcast(initial);
      for (const size_t tap : run.taps) {
        result = combine(result, simd::loadApart(first + tap, run.step));
      }
      simd::store(static_cast<float*>(output) + window, finish(result));
    }
  }
  for (; window < run.windows; ++window) {
    const T* from = static_cast<const T*>(input);
    const size_t start = window * run.step;
    T* to = static_cast<T*>(output) + window * run.channels;
    const auto vectorsAt = [&]<size_t Count>(size_t channel) {
      V results[Count];
      for (V& result : results) result = broadcast(initial);
      for (const size_t tap : run.taps) {
        const T* source = from + start + tap + channel;
        for (size_t v = 0; v < Count; ++v) {
          results[v] = combine(results[v], simd::load<V>(source + v * kLanes));
        }
      }
      for (size_t v = 0; v < Count; ++v) simd::store(to + channel + v * kLanes, finish(results[v]));
    };
    size_t channel = 0;
    for (; channel + 4 * kLanes <= run.channels; channel += 4 * kLanes) {
      vectorsAt.template operator()<4>(channel);
    }
    for (; channel + kLanes <= run.channels; channel += kLanes) {
      vectorsAt.template operator()<1>(channel);
    }
    for (; channel < run.channels; ++channel) {
      V result = broadcast(initial);
      for (const size_t tap : run.taps)
        result = combine(result, broadcast(from[start + tap + channel]));
      to[channel] = finish(result)[0];
    }
  }
}

constexpr auto kUnchanged = [](auto x) { return x; };

template <class T>
void maxPoolIntegers(const PoolRun& run, const void* input, void* output) {
  const auto larger = [](Vector<T> a, Vector<T> b) { return a < b ? b : a; };
  pool(run, input, output, std::numeric_limits<T>::min(), larger, kUnchanged);
}

}  // namespace

void maxPoolF32(PoolRun run, const void* input, void* output) {
  // A NaN in `x` sets every bit, which is a NaN too, and atLeast() passes that one on.
  const auto larger = [](F32x4 largest, F32x4 x) {
    const I32x4 isNan = x != x;  // NOLINT(misc-redundant-expression)
    return std::bit_cast<F32x4>(std::bit_cast<I32x4>(simd::atLeast(largest, x)) | isNan);
  };
  pool(run, input, output, -std::numeric_limits<float>::infinity(), larger, kUnchanged);
}

void maxPoolI8(PoolRun run, const void* input, void* output) {
  maxPoolIntegers<int8_t>(run, input, output);
}

void maxPoolU8(PoolRun run, const void* input, void* output) {
  maxPoolIntegers<uint8_t>(run, input, output);
}

void argMaxPoolF32(const PoolRun& run, const float* input, float* output, int64_t* offsets) {
  for (size_t window = 0; window < run.windows; window += simd::kLanes) {
    // Lanes beyond the last window repeat it.
    const size_t count = std::min(simd::kLanes, run.windows - window);
    const auto startOf = [&](size_t lane) {
      return (window + std::min(lane, count - 1)) * run.step;
    };
    F32x4 largest = simd::splat(-std::numeric_limits<float>::infinity());
    I32x4 winners{};
    I32x4 number{};
    for (const size_t tap : run.taps) {
      const float* from = input + tap;
      const F32x4 x{from[startOf(0)], from[startOf(1)], from[startOf(2)], from[startOf(3)]};
      const I32x4 wins =
          ~(x <= largest) & (largest == largest);  // NOLINT(misc-redundant-expression)
      largest = wins ? x : largest;
      winners = wins ? number : winners;
      number += 1;
    }
#pragma unroll
    for (size_t lane = 0; lane < simd::kLanes; ++lane) {
      if (lane == count) break;
      output[window + lane] = largest[lane];
      offsets[window + lane] =
          static_cast<int64_t>(startOf(lane) + run.taps[static_cast<size_t>(winners[lane])]);
    }
  }
}

void sumPoolF32(PoolRun run, const void* input, void* output) {
  const auto divisor = static_cast<float>(run.divisor);
  pool(
      run, input, output, 0.0F, [](F32x4 sum, F32x4 x) { return sum + x; },
      [divisor](F32x4 sum) { return sum / divisor; });
}

}  // namespace heddle::cpu
