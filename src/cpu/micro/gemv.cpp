#include "cpu/micro/gemv.h"

#include <algorithm>
#include <array>

#include "cpu/micro/finish.h"
#include "cpu/micro/panel_streams.h"

namespace heddle::cpu {
namespace {

using simd::F32x4;
using simd::kLanes;

/// The rows or columns that are read side by side, each a stream that memory can fetch ahead.
constexpr size_t kStreams = 4;

/// Adds `kRows` rows, each times its factor, to `sums`.
template <size_t kRows>
[[gnu::always_inline]] inline void addRows(const float* factors, const float* rows, size_t stride,
                                           size_t columns, float* sums) {
  std::array<F32x4, kRows> splats;
  for (size_t i = 0; i < kRows; ++i) splats[i] = simd::splat(factors[i]);
  const auto plusRows = [&](size_t column, auto load) {
    F32x4 sum = load(sums + column);
    for (size_t i = 0; i < kRows; ++i) {
      sum = simd::multiplyAdd(splats[i], load(rows + i * stride + column), sum);
    }
    return sum;
  };
  size_t column = 0;
  for (; column + kLanes <= columns; column += kLanes) {
    simd::store(sums + column, plusRows(column, [](const float* at) { return simd::load(at); }));
  }
  if (const size_t rest = columns - column; rest > 0) {
    const auto load = [=](const float* at) { return simd::loadPartial(at, rest); };
    simd::storePartial(sums + column, plusRows(column, load), rest);
  }
}

/// The dot products of a vector with `kColumns` columns.
template <size_t kColumns>
[[gnu::always_inline]] inline void dot(const float* vector, const float* columns, size_t stride,
                                       size_t depth, float* results) {
  std::array<F32x4, kColumns> sums{};
  const auto addProducts = [&](size_t k, auto load) {
    for (size_t i = 0; i < kColumns; ++i) {
      sums[i] = simd::multiplyAdd(load(vector + k), load(columns + i * stride + k), sums[i]);
    }
  };
  size_t k = 0;
  for (; k + kLanes <= depth; k += kLanes) {
    addProducts(k, [](const float* at) { return simd::load(at); });
  }
  if (k < depth) addProducts(k, [&](const float* at) { return simd::loadPartial(at, depth - k); });
  for (size_t i = 0; i < kColumns; ++i) results[i] = simd::sumOfLanes(sums[i]);
}

[[gnu::noinline]] simd::StreamSums multiplyStreams(const float* vector, size_t depth,
                                                   simd::PanelStreams<float> streams) {
  return simd::sumStreams<8>(
      vector, depth, streams, [](float element) { return simd::splat(element); },
      [](const float* row, size_t half) { return simd::load(row + half * kLanes); });
}

}  // namespace

void vectorTimesPanels(const float* vector, size_t depth, const Panels& panels,
                       const Destination& to) {
  simd::streamPanels(panels.data, panels.stride, panels.columns, to, [&](auto streams) {
    return depth == 0 ? simd::StreamSums{} : multiplyStreams(vector, depth, streams);
  });
}

void vectorTimesRowMajor(const float* vector, InPlaceMatrix matrix, const Destination& to) {
  const auto [data, depth, columns, stride] = matrix;
  std::fill_n(to.result, columns, 0.0F);
  size_t k = 0;
  for (; k + kStreams <= depth; k += kStreams) {
    addRows<kStreams>(vector + k, data + k * stride, stride, columns, to.result);
  }
  for (; k < depth; ++k) addRows<1>(vector + k, data + k * stride, stride, columns, to.result);
  simd::finishRow(to.result, columns, to);
}

void vectorTimesColumnMajor(const float* vector, InPlaceMatrix matrix, const Destination& to) {
  const auto [data, depth, columns, stride] = matrix;
  size_t i = 0;
  for (; i + kStreams <= columns; i += kStreams) {
    dot<kStreams>(vector, data + i * stride, stride, depth, to.result + i);
  }
  for (; i < columns; ++i) dot<1>(vector, data + i * stride, stride, depth, to.result + i);
  simd::finishRow(to.result, columns, to);
}

}  // namespace heddle::cpu
