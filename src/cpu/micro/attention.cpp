#include "cpu/micro/attention.h"

#include <algorithm>
#include <array>
#include <limits>

#include "cpu/micro/attention_parts.h"

namespace heddle::cpu {
namespace {

using namespace simd;

/// A block's values, scores and sums stay in the first two levels of cache.
constexpr size_t kBlockKeys = 128;

/// A panel is rows of one element for each of kQueriesAtOnce queries: two vectors.
constexpr size_t kWidth = kQueriesAtOnce;
constexpr size_t kHalves = kWidth / kLanes;

/// Four rows of a panel.
using Tile = std::array<F32x4, kLanes * kHalves>;
using PanelRow = std::array<F32x4, kHalves>;

/// Adds `factor` times the first `count` elements of each row to one lane of a panel. With
/// kFills, an element of at most `fill` replaces what is there.
template <bool kFills = false>
[[gnu::noinline]] void addTransposed(const std::array<const float*, kWidth>& rows, size_t stride,
                                     size_t count, float factor, float* panel, float fill = 0) {
  const auto add = [&](F32x4 column, float* to) {
    const F32x4 sum = multiplyAdd(column, splat(factor), load(to));
    store(to, kFills ? (column <= splat(fill) ? column : sum) : sum);
  };
  const size_t whole = stride == 1 ? count / kLanes * kLanes : 0;
  for (size_t lane = 0; lane < kWidth; lane += kLanes) {
    const std::array from{rows[lane], rows[lane + 1], rows[lane + 2], rows[lane + 3]};
    float* to = panel + lane;
    for (size_t i = 0; i < whole; i += kLanes) {
      for (const F32x4 column :
           transposed(load(from[0] + i), load(from[1] + i), load(from[2] + i), load(from[3] + i))) {
        add(column, to);
        to += kWidth;
      }
    }
#pragma nounroll
    for (size_t at = whole * stride, i = whole; i < count; ++i, at += stride, to += kWidth) {
      add(F32x4{from[0][at], from[1][at], from[2][at], from[3][at]}, to);
    }
  }
}

/// Adds to each row of the tile the rows of a panel, each times one of that row's factors. Every
/// step has an exit, for the reason given in gemm.cpp.
template <size_t kFactorStride>
[[gnu::always_inline]] inline void accumulate(Tile& tile, std::array<const float*, kLanes> factors,
                                              const float* panel, size_t length) {
  constexpr size_t kSteps = 8;
#pragma nounroll
  for (;; length -= kSteps, panel += kSteps * kWidth) {
#pragma unroll
    for (size_t step = 0; step < kSteps; ++step) {
#pragma unroll
      for (size_t i = 0; i < tile.size(); ++i) {
        tile[i] = multiplyAdd(splat(factors[i / kHalves][step * kFactorStride]),
                              load(panel + step * kWidth + i % kHalves * kLanes), tile[i]);
      }
      if (length == step + 1) return;
    }
#pragma unroll
    for (const float*& row : factors) row += kSteps * kFactorStride;
  }
}

[[gnu::always_inline]] inline void storeTile(float* to, const Tile& tile) {
#pragma unroll
  for (size_t i = 0; i < tile.size(); ++i) store(to + i * kLanes, tile[i]);
}

/// A row of `scores` for each key. Up to three more repeat the last.
[[gnu::noinline]] void score(const float* keys, size_t stride, size_t count, size_t size,
                             const float* queries, float* scores) {
  for (size_t key = 0; key < count; key += kLanes) {
    std::array<const float*, kLanes> rows{};
#pragma unroll
    for (size_t i = 0; i < kLanes; ++i) rows[i] = keys + std::min(key + i, count - 1) * stride;
    Tile tile{};
    if (size > 0) accumulate<1>(tile, rows, queries, size);
    storeTile(scores + key * kWidth, tile);
  }
}

/// Copies values so that each four columns are read front to back, kBlockKeys vectors apart.
[[gnu::noinline]] void packValues(const float* values, size_t stride, size_t count, size_t size,
                                  float* packed) {
  // Four keys fill a cache line, which the other columns' would otherwise evict half written.
  for (size_t key = 0; key < count; key += kLanes) {
    std::array<const float*, kLanes> rows{};
    for (size_t i = 0; i < kLanes; ++i) rows[i] = values + std::min(key + i, count - 1) * stride;
    float* to = packed + key * kLanes;
    size_t column = 0;
    for (; column + kLanes <= size; column += kLanes, to += kBlockKeys * kLanes) {
      for (size_t i = 0; i < kLanes; ++i) store(to + i * kLanes, load(rows[i] + column));
    }
    if (column == size) continue;
#pragma nounroll
    for (size_t i = 0; i < kLanes; ++i)
      store(to + i * kLanes, loadPartial(rows[i] + column, size - column));
  }
}

/// sums = sums * kept + valuesᵀ weights.
[[gnu::noinline]] void mix(const float* values, size_t count, size_t size, const float* weights,
                           const float* kept, float* sums) {
  for (size_t column = 0; column < size; column += kLanes, sums += kLanes * kWidth) {
    Tile tile;
#pragma unroll
    for (size_t i = 0; i < tile.size(); ++i) {
      tile[i] = load(sums + i * kLanes) * load(kept + i % kHalves * kLanes);
    }
    const float* first = values + column * kBlockKeys;
    accumulate<kLanes>(tile, {first, first + 1, first + 2, first + 3}, weights, count);
    storeTile(sums, tile);
  }
}

/// The softmax so far of a panel's queries.
struct Running {
  /// Never -infinity, so that a hidden key's weight is zero even while every key has been hidden.
  std::array<float, kWidth> peaks;
  std::array<float, kWidth> totals;
  /// The share that earlier blocks keep, now that the latest may have raised the peaks.
  std::array<float, kWidth> kept;
};

/// Turns a block's scores into weights that have yet to be divided by their totals.
[[gnu::noinline]] void weigh(float* scores, size_t count, Running& running) {
  Tile peaks;
  for (size_t i = 0; i < peaks.size(); ++i) peaks[i] = load(&running.peaks[i % kHalves * kLanes]);
  std::fill(scores + count * kWidth, scores + inFours(count) * kWidth, -kInfinity);
  for (const float* at = scores; at < scores + count * kWidth; at += kLanes * kWidth) {
    for (size_t i = 0; i < peaks.size(); ++i) peaks[i] = atLeast(peaks[i], load(at + i * kLanes));
  }
  PanelRow highest;
  for (size_t i = 0; i < kHalves; ++i) {
    highest[i] = atLeast(atLeast(peaks[i], peaks[i + 2]), atLeast(peaks[i + 4], peaks[i + 6]));
  }
  PanelRow totals{};
#pragma nounroll
  for (float* at = scores; at < scores + count * kWidth; at += kWidth) {
    for (size_t i = 0; i < kHalves; ++i) {
      const F32x4 weights = weightOf(load(at + i * kLanes) - highest[i]);
      store(at + i * kLanes, weights);
      totals[i] += weights;
    }
  }
  for (size_t i = 0, lane = 0; i < kHalves; ++i, lane += kLanes) {
    const F32x4 kept = weightOf(load(&running.peaks[lane]) - highest[i]);
    store(&running.kept[lane], kept);
    store(&running.peaks[lane], highest[i]);
    store(&running.totals[lane], multiplyAdd(load(&running.totals[lane]), kept, totals[i]));
  }
}

/// Up to kWidth queries, with their part of the scratch. Spare lanes repeat the last query.
class Panel {
 public:
  static constexpr uint64_t floatsFor(const AttendedHead& head) {
    return (uint64_t{head.keySize} + inFours(head.valueSize)) * kWidth +
           sizeof(Running) / sizeof(float);
  }

  Panel(std::span<Query> all, size_t index, const AttendedHead& head, float* scratch)
      : queries_(all.subspan(index * kWidth, std::min(kWidth, all.size() - index * kWidth))),
        head_(head),
        transposed_(scratch + index * static_cast<size_t>(floatsFor(head))),
        sums_(transposed_ + head.keySize * kWidth),
        running_(*reinterpret_cast<Running*>(sums_ + inFours(head.valueSize) * kWidth)) {}

  void start() const {
    std::fill_n(transposed_, floatsFor(head_), 0.0F);
    running_.peaks.fill(std::numeric_limits<float>::lowest());
    addTransposed(rowsOf(&Query::row, 0), 1, head_.keySize, head_.scale, transposed_);
  }

  /// `keys` and `values` are those of `block`, the latter packed.
  void attendTo(KeyRange block, FloatRows keys, const float* values, float* scores) const {
    const auto [first, end] = seenBy(queries_, block);
    if (first >= end) return;
    const size_t count = end - first;
    score(keys.data + (first - block.first) * keys.stride, keys.stride, count, head_.keySize,
          transposed_, scores);
    if (head_.softcap > 0) capScores(scores, count * kWidth, head_.softcap);
    if (queries_[0].bias != nullptr) addBias(first, count, scores);
    for (size_t lane = 0; lane < queries_.size(); ++lane) {
      const auto hide = [&](size_t from, size_t to) {
#pragma clang loop vectorize(disable) unroll(disable)
        for (size_t key = from; key < to; ++key) scores[(key - first) * kWidth + lane] = -kInfinity;
      };
      hide(first, std::min(queries_[lane].firstKey, end));
      hide(std::max(queries_[lane].endKey, first), end);
    }
    weigh(scores, count, running_);
    mix(values + (first - block.first) * kLanes, count, head_.valueSize, scores,
        running_.kept.data(), sums_);
  }

  void finish() const {
    const size_t size = head_.valueSize;
    for (size_t lane = 0; lane < queries_.size(); ++lane) {
      Query& query = queries_[lane];
      query.undefined = !(running_.totals[lane] > 0);
      const F32x4 factor = splat(1 / running_.totals[lane]);
      const auto fourFrom = [&](size_t column) {
        const float* at = sums_ + column * kWidth + lane;
        return F32x4{at[0], at[kWidth], at[2 * kWidth], at[3 * kWidth]} * factor;
      };
      float* result = query.result;
      size_t column = 0;
      for (; column + kLanes <= size; column += kLanes) store(result + column, fourFrom(column));
      if (column < size) storePartial(result + column, fourFrom(column), size - column);
    }
  }

 private:
  std::array<const float*, kWidth> rowsOf(const float* Query::* member, size_t offset) const {
    std::array<const float*, kWidth> rows{};
#pragma nounroll
    for (size_t i = 0; i < kWidth; ++i)
      rows[i] = queries_[std::min(i, queries_.size() - 1)].*member + offset;
    return rows;
  }

  void addBias(size_t first, size_t count, float* scores) const {
    const auto rows = rowsOf(&Query::bias, first * head_.biasStride);
    if (head_.fill < 0)
      return addTransposed<true>(rows, head_.biasStride, count, 1, scores, head_.fill);
    if (std::ranges::any_of(rows, [&](const float* row) { return row != rows[0]; })) {
      return addTransposed(rows, head_.biasStride, count, 1, scores);
    }
    // A padding mask is the same for every query.
    for (size_t key = 0; key < count; ++key, scores += kWidth) {
      const F32x4 bias = splat(rows[0][key * head_.biasStride]);
      for (size_t i = 0; i < kWidth; i += kLanes) store(scores + i, load(scores + i) + bias);
    }
  }

  std::span<Query> queries_;
  const AttendedHead& head_;
  float* transposed_;
  float* sums_;
  Running& running_;
};

constexpr size_t panelsOf(size_t queries) { return (queries + kWidth - 1) / kWidth; }

}  // namespace

uint64_t attentionScratch(size_t queries, const AttendedHead& head) {
  return (uint64_t{kWidth} + inFours(head.valueSize)) * kBlockKeys +
         wideningScratch(kBlockKeys, head) + panelsOf(queries) * Panel::floatsFor(head);
}

void attendTogether(std::span<Query> queries, const AttendedHead& head, float* scratch) {
  float* scores = scratch;
  float* values = scores + kBlockKeys * kWidth;
  float* room = values + kBlockKeys * inFours(head.valueSize);
  float* panels = room + static_cast<size_t>(wideningScratch(kBlockKeys, head));
  const auto forEachPanel = [&](auto action) {
    for (size_t i = 0; i < panelsOf(queries.size()); ++i) {
      action(Panel(queries, i, head, panels));
    }
  };
  forEachPanel([](const Panel& panel) { panel.start(); });
  const KeyRange all = seenBy(queries, {0, std::numeric_limits<size_t>::max()});
  for (size_t first = all.first; first < all.end; first += kBlockKeys) {
    const KeyRange block{first, std::min(first + kBlockKeys, all.end)};
    const size_t count = block.end - first;
    const FloatRows rows = floatRows(head.values, head.halves, first * head.valueStride,
                                     head.valueStride, count, head.valueSize, room);
    packValues(rows.data, rows.stride, count, head.valueSize, values);
    const FloatRows keys = floatRows(head.keys, head.halves, first * head.keyStride, head.keyStride,
                                     count, head.keySize, room);
    forEachPanel([&](const Panel& panel) { panel.attendTo(block, keys, values, scores); });
  }
  forEachPanel([](const Panel& panel) { panel.finish(); });
}

}  // namespace heddle::cpu
