#include "cpu/micro/reduce.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <type_traits>

#include "cpu/micro/fold.h"
#include "cpu/micro/math.h"
#include "cpu/micro/ops/doubles.h"

namespace heddle::cpu {
namespace {

using namespace simd;

/// The rows that are folded in registers at a time. It bounds both the error of a float32 sum and
/// the number of cache lines in use.
constexpr size_t kRowRun = 32;
constexpr size_t kShortSeries = 16;

using F64x4 = double __attribute__((vector_size(32)));

struct Sum {
  static constexpr float kIdentity = 0;
  static F32x4 join(F32x4 a, F32x4 b) { return a + b; }
  static void accumulate(double& total, double x) { total += x; }
  static F64x2 accumulate(F64x2 totals, F64x2 x) { return totals + x; }
  static double series(const float* x, size_t length) { return sumOf(x, length); }
};

template <bool kLargest>
struct Extreme {
  static constexpr float kIdentity = kLargest ? -kInfinity : kInfinity;

  /// The quick minimum and maximum keep a NaN in `a`. One in `b` sets every bit, which is a NaN.
  static F32x4 join(F32x4 a, F32x4 b) {
    const auto best = std::bit_cast<I32x4>(kLargest ? atLeast(a, b) : atMost(a, b));
    return std::bit_cast<F32x4>(best | (b != b));  // NOLINT(misc-redundant-expression)
  }
  static void accumulate(double& best, double x) {
    if ((kLargest ? x > best : x < best) || std::isnan(x)) best = x;
  }
  static F64x2 accumulate(F64x2 best, F64x2 x) {
    // NOLINTNEXTLINE(misc-redundant-expression)
    return x == x ? (kLargest ? atLeast(best, x) : atMost(best, x)) : x;
  }
  static double series(const float* x, size_t length) {
    return foldLanes(foldVectors(x, length, kIdentity, kIdentity, join, join), join);
  }
};

template <class Op>
[[gnu::always_inline]] inline void accumulateLanes(F32x4 x, double* accumulators) {
  const auto both = __builtin_convertvector(x, F64x4);
  store(accumulators,
        Op::accumulate(load<F64x2>(accumulators), __builtin_shufflevector(both, both, 0, 1)));
  store(accumulators + 2,
        Op::accumulate(load<F64x2>(accumulators + 2), __builtin_shufflevector(both, both, 2, 3)));
}

/// Folds `rows` rows of kVectors vectors, of which the last has `lanes` lanes.
template <class Op, size_t kVectors>
[[gnu::always_inline]] inline void foldColumns(const float* x, size_t rows, size_t stride,
                                               size_t lanes, double* accumulators) {
  F32x4 columns[kVectors];
  for (F32x4& column : columns) column = splat(Op::kIdentity);
  for (size_t row = 0; row < rows; ++row) {
    for (size_t v = 0; v < kVectors; ++v) {
      const float* from = x + row * stride + v * kLanes;
      columns[v] = Op::join(columns[v], lanes == kLanes ? load(from) : loadPartial(from, lanes));
    }
  }
  if (lanes == kLanes) {
    for (size_t v = 0; v < kVectors; ++v)
      accumulateLanes<Op>(columns[v], accumulators + v * kLanes);
    return;
  }
  for (size_t lane = 0; lane < lanes; ++lane) Op::accumulate(accumulators[lane], columns[0][lane]);
}

template <class Op>
void reduceFloats(const ReduceBlock& given, void* totals) {
  const ReduceBlock block = given;
  auto* accumulators = static_cast<double*>(totals);
  const auto* data = static_cast<const float*>(block.data);
  if (block.elementStride == 1) {
    size_t i = 0;
    // Short series lie side by side in the lanes.
    for (const size_t step = block.seriesStride;
         block.length < kShortSeries && i + kLanes <= block.count; i += kLanes) {
      F32x4 lanes = splat(Op::kIdentity);
#pragma nounroll
      for (const float *x = data + i * step, *end = x + block.length; x != end; ++x) {
        lanes = Op::join(lanes, F32x4{x[0], x[step], x[2 * step], x[3 * step]});
      }
      accumulateLanes<Op>(lanes, accumulators + i);
    }
    for (; i < block.count; ++i) {
      Op::accumulate(accumulators[i], Op::series(data + i * block.seriesStride, block.length));
    }
    return;
  }
  const size_t stride = block.elementStride;
  for (size_t row = 0; row < block.length; row += kRowRun) {
    const size_t rows = std::min(kRowRun, block.length - row);
    const float* x = data + row * stride;
    size_t i = 0;
    for (; i + 4 * kLanes <= block.count; i += 4 * kLanes) {
      foldColumns<Op, 4>(x + i, rows, stride, kLanes, accumulators + i);
    }
    for (; i < block.count; i += kLanes) {
      foldColumns<Op, 1>(x + i, rows, stride, std::min(kLanes, block.count - i), accumulators + i);
    }
  }
}

/// For extremes, which an element may enter twice.
template <class Op>
void reduceDoubles(const ReduceBlock& given, void* accumulators) {
  const ReduceBlock block = given;
  auto* totals = static_cast<double*>(accumulators);
  const auto foldRow = [](double* into, const double* x, size_t count) {
    size_t i = 0;
#pragma nounroll
    for (; i + 2 <= count; i += 2)
      store(into + i, Op::accumulate(load<F64x2>(into + i), load<F64x2>(x + i)));
    if (i < count) Op::accumulate(into[i], x[i]);
  };
  const auto* data = static_cast<const double*>(block.data);
  if (block.elementStride != 1) {
    for (size_t j = 0; j < block.length; ++j)
      foldRow(totals, data + j * block.elementStride, block.count);
    return;
  }
  for (size_t i = 0; i < block.count; ++i) {
    const double* series = data + i * block.seriesStride;
    const F64x2 start = {totals[i], totals[i]};
    F64x2 chains[] = {start, start, start, start};
    size_t j = 0;
    for (; j + 8 <= block.length; j += 8) {
      for (size_t v = 0; v < 4; ++v)
        chains[v] = Op::accumulate(chains[v], load<F64x2>(series + j + 2 * v));
    }
    const F64x2 both =
        Op::accumulate(Op::accumulate(chains[0], chains[1]), Op::accumulate(chains[2], chains[3]));
    double total = both[0];
    Op::accumulate(total, both[1]);
#pragma nounroll
    for (; j < block.length; ++j) Op::accumulate(total, series[j]);
    totals[i] = total;
  }
}

/// For a `Join` whose order does not matter, in loops that the compiler vectorises.
template <class T, class Total, class Join>
void reduceInLanes(const ReduceBlock& given, void* accumulators) {
  const ReduceBlock block = given;
  const auto* data = static_cast<const T*>(block.data);
  auto* totals = static_cast<Total*>(accumulators);
  if (block.elementStride == 1) {
    for (size_t i = 0; i < block.count; ++i) {
      const T* series = data + i * block.seriesStride;
      Total total = totals[i];
#pragma clang loop vectorize(enable) interleave_count(2) unroll(disable)
      for (size_t j = 0; j < block.length; ++j) total = Join{}(total, Total{series[j]});
      totals[i] = total;
    }
    return;
  }
  for (size_t j = 0; j < block.length; ++j) {
    const T* row = data + j * block.elementStride;
#pragma clang loop vectorize(assume_safety) interleave(disable) unroll(disable)
    for (size_t i = 0; i < block.count; ++i) totals[i] = Join{}(totals[i], Total{row[i]});
  }
}

/// Keeps each series in order, so that a product overflows only if a running product does.
template <class T>
void multiplyInOrder(const ReduceBlock& given, void* accumulators) {
  const ReduceBlock block = given;
  auto* totals = static_cast<double*>(accumulators);
  const auto* data = static_cast<const T*>(block.data);
  const size_t run = block.elementStride == 1 ? block.length : kRowRun;
  for (size_t done = 0; done < block.length; done += run) {
    const size_t end = std::min(block.length, done + run);
    // Four series at a time hide each other's latency. Missing ones repeat the last.
    for (size_t first = 0; first < block.count; first += kLanes) {
      const auto seriesAt = [&](size_t i) { return std::min(first + i, block.count - 1); };
      double chains[kLanes];
      for (size_t i = 0; i < kLanes; ++i) chains[i] = totals[seriesAt(i)];
#pragma clang loop vectorize(disable) unroll(disable)
      for (size_t j = done; j < end; ++j) {
        for (size_t i = 0; i < kLanes; ++i) {
          const double x = data[seriesAt(i) * block.seriesStride + j * block.elementStride];
          chains[i] *= x;
        }
      }
      for (size_t i = 0; i < kLanes; ++i) totals[seriesAt(i)] = chains[i];
    }
  }
}

template <bool kLargest>
struct Better {
  template <class T>
  T operator()(T best, T x) const {
    return kLargest ? std::max(best, x) : std::min(best, x);
  }
};

template <bool kLargest>
Reducer extremeReducerFor(DType dtype) {
  using Join = Better<kLargest>;
  switch (dtype) {
    case DType::Float32: return reduceFloats<Extreme<kLargest>>;
    case DType::Float64: return reduceDoubles<Extreme<kLargest>>;
    case DType::Int64: return reduceInLanes<int64_t, int64_t, Join>;
    case DType::Int32: return reduceInLanes<int32_t, int32_t, Join>;
    case DType::Int8: return reduceInLanes<int8_t, int8_t, Join>;
    case DType::Bool:
    case DType::Uint8: return reduceInLanes<uint8_t, uint8_t, Join>;
    default: return nullptr;
  }
}

/// Integers wrap.
struct WrappingSum {
  int64_t operator()(uint64_t a, uint64_t b) const { return static_cast<int64_t>(a + b); }
};

}  // namespace

Reducer reducerFor(Reduction reduction, DType dtype) {
  if (reduction == Reduction::Max) return extremeReducerFor<true>(dtype);
  if (reduction == Reduction::Min) return extremeReducerFor<false>(dtype);
  const bool sums = reduction == Reduction::Sum;
  switch (dtype) {
    case DType::Float32: return sums ? reduceFloats<Sum> : multiplyInOrder<float>;
    case DType::Float64:
      return sums ? reduceInLanes<double, double, std::plus<>> : multiplyInOrder<double>;
    case DType::Int32: return sums ? reduceInLanes<int32_t, int64_t, WrappingSum> : nullptr;
    case DType::Int64:
    case DType::Uint64: return sums ? reduceInLanes<int64_t, int64_t, WrappingSum> : nullptr;
    default: return nullptr;
  }
}

void sumDownColumns(const ReduceBlock& given, float* sums, double* totals) {
  const ReduceBlock block = given;
  std::fill_n(totals, block.count, 0);
  for (size_t j = 0; j < block.length; ++j) {
    const auto offset = static_cast<ptrdiff_t>(j * block.elementStride);
    const float* x = static_cast<const float*>(block.data) + offset;
    float* y = sums + offset;
    size_t i = 0;
#pragma nounroll
    for (; i + kLanes <= block.count; i += kLanes) {
      const F64x2 low = load<F64x2>(totals + i) + loadDoubled(x + i);
      const F64x2 high = load<F64x2>(totals + i + 2) + loadDoubled(x + i + 2);
      store(totals + i, low);
      store(totals + i + 2, high);
      store(y + i, asFloats(low, high));
    }
#pragma clang loop vectorize(disable) unroll(disable)
    for (; i < block.count; ++i) y[i] = static_cast<float>(totals[i] += x[i]);
  }
}

}  // namespace heddle::cpu
