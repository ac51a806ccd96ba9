#include "cpu/micro/pool.h"

#include <limits>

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
  for (size_t window = 0; window < run.windows; ++window) {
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

void sumPoolF32(PoolRun run, const void* input, void* output) {
  const auto divisor = static_cast<float>(run.divisor);
  pool(
      run, input, output, 0.0F, [](F32x4 sum, F32x4 x) { return sum + x; },
      [divisor](F32x4 sum) { return sum / divisor; });
}

}  // namespace heddle::cpu
