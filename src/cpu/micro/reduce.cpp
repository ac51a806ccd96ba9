#include "cpu/micro/reduce.h"

#include <cmath>

#include "cpu/micro/fold.h"
#include "cpu/micro/math.h"

namespace heddle::cpu {
namespace {

using namespace simd;

/// The rows that are folded in registers at a time. It bounds both the error of a float32 sum and
/// the number of cache lines in use.
constexpr size_t kRowRun = 32;

struct Sum {
  static constexpr float kIdentity = 0;
  static F32x4 join(F32x4 a, F32x4 b) { return a + b; }
  static void accumulate(double& total, double x) { total += x; }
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
  static double series(const float* x, size_t length) {
    return foldLanes(foldVectors(x, length, kIdentity, kIdentity, join, join), join);
  }
};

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
  for (size_t v = 0; v < kVectors; ++v) {
    for (size_t lane = 0; lane < lanes; ++lane) {
      Op::accumulate(accumulators[v * kLanes + lane], columns[v][lane]);
    }
  }
}

template <class Op>
void reduceFloats(const ReduceBlock& block, double* accumulators) {
  const auto* data = static_cast<const float*>(block.data);
  if (block.elementStride == 1) {
    for (size_t i = 0; i < block.count; ++i) {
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

}  // namespace

ReduceFloats floatReducer(Reduction reduction) {
  switch (reduction) {
    case Reduction::Sum: return reduceFloats<Sum>;
    case Reduction::Max: return reduceFloats<Extreme<true>>;
    case Reduction::Min: return reduceFloats<Extreme<false>>;
    default: return nullptr;
  }
}

}  // namespace heddle::cpu
