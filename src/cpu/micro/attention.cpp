#include "cpu/micro/attention.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "cpu/micro/attention_parts.h"
#include "cpu/micro/fold.h"
#include "cpu/micro/gemm.h"

namespace heddle::cpu {
namespace {

using namespace simd;

/// A block's keys and values stay in the second level of cache, and its scores in the first.
constexpr size_t kBlockKeys = 256;

constexpr size_t inPanels(size_t columns) { return panelsFor(columns) * kPanelWidth; }

/// Makes panels whose columns are the keys times `scale`. Spare columns repeat the last key.
[[gnu::noinline]] void packKeys(FloatRows keys, size_t count, size_t size, float scale,
                                float* panels) {
  for (size_t key = 0; key < inPanels(count); key += kLanes) {
    const auto row = [&](size_t i) {
      return keys.data + std::min(key + i, count - 1) * keys.stride;
    };
    const std::array from{row(0), row(1), row(2), row(3)};
    float* to = panels + key / kPanelWidth * kPanelWidth * size + key % kPanelWidth;
    size_t i = 0;
#pragma nounroll
    for (; i + kLanes <= size; i += kLanes) {
      for (const F32x4 column :
           transposed(load(from[0] + i), load(from[1] + i), load(from[2] + i), load(from[3] + i))) {
        store(to, column * scale);
        to += kPanelWidth;
      }
    }
#pragma nounroll
    for (; i < size; ++i, to += kPanelWidth) {
      store(to, F32x4{from[0][i], from[1][i], from[2][i], from[3][i]} * scale);
    }
  }
}

/// Makes panels of the values, `stride` apart.
[[gnu::noinline]] void packValues(FloatRows values, size_t count, size_t size, size_t stride,
                                  float* panels) {
  for (size_t key = 0; key < count; ++key, values.data += values.stride) {
    float* to = panels + key * kPanelWidth;
    size_t column = 0;
#pragma nounroll
    for (; column + kPanelWidth <= size; column += kPanelWidth, to += stride) {
      std::memcpy(to, values.data + column, kPanelWidth * sizeof(float));
    }
    if (column == size) continue;
#pragma clang loop vectorize(disable) unroll(disable)
    for (size_t i = 0; i < kPanelWidth; ++i)
      to[i] = column + i < size ? values.data[column + i] : 0;
  }
}

/// A query's softmax so far. In scratch, the weighted sum of its values follows.
struct Running {
  /// The parts of the weights' total.
  std::array<float, kLanes> totals;
  /// In each lane. Never -infinity, so that a hidden key's weight is zero even while every key has
  /// been hidden.
  std::array<float, kLanes> peak;
};
constexpr size_t kRunningFloats = sizeof(Running) / sizeof(float);

/// Adds a bias to the scores. With a `fill` below zero, a bias of at most that replaces its score.
[[gnu::noinline]] void addBias(float* scores, size_t count, const float* bias,
                               const AttendedHead& head) {
  const F32x4 fill = splat(head.fill < 0 ? head.fill : std::numeric_limits<float>::quiet_NaN());
  const auto add = [&](size_t key, F32x4 term) {
    const I32x4 keeps = ~(term <= fill);
    store(scores + key, term + __builtin_bit_cast(F32x4, asInts(load(scores + key)) & keeps));
  };
  size_t key = 0;
#pragma nounroll
  for (; head.biasStride == 1 && key + kLanes <= count; key += kLanes) add(key, load(bias + key));
#pragma nounroll
  for (; key < count; key += kLanes) {
    add(key, head.biasStride == 1 ? loadPartial(bias + key, count - key) : splat(*bias));
  }
}

/// Turns whole panels of scores into weights that have yet to be divided by their total. If they
/// raise the peak, what has been summed shrinks to match.
[[gnu::noinline]] void weigh(float* scores, size_t count, Running& running, float* sums,
                             size_t size) {
  F32x4 peak = load(&running.peak);
  F32x4 even = peak;
  F32x4 odd = peak;
#pragma nounroll
  for (size_t i = 0; i < count; i += kPanelWidth) {
    even = atLeast(even, load(scores + i));
    odd = atLeast(odd, load(scores + i + kLanes));
  }
  const F32x4 highest = splat(foldLanes(atLeast(even, odd), atLeast));
  const F32x4 kept = weightOf(peak - highest);
#pragma nounroll
  for (size_t i = 0; i < size; i += kLanes) store(sums + i, load(sums + i) * kept);
  F32x4 totals = load(&running.totals) * kept;
#pragma nounroll
  for (size_t i = 0; i < count; i += kPanelWidth) {
    even = weightOf(load(scores + i) - highest);
    odd = weightOf(load(scores + i + kLanes) - highest);
    store(scores + i, even);
    store(scores + i + kLanes, odd);
    totals += even + odd;
  }
  store(&running.peak, highest);
  store(&running.totals, totals);
}

/// The scratch of attendTogether.
class Workspace {
 public:
  static constexpr uint64_t floatsFor(size_t queries, const AttendedHead& head) {
    return kQueriesAtOnce * kScoreStride + uint64_t{kBlockKeys} * head.keySize +
           uint64_t{kValueStride} * panelsFor(head.valueSize) + wideningScratch(kBlockKeys, head) +
           uint64_t{queries} * strideOf(head);
  }

  Workspace(std::span<Query> queries, const AttendedHead& head, float* scratch)
      : queries_(queries),
        head_(head),
        scores_(scratch),
        keys_(scores_ + kQueriesAtOnce * kScoreStride),
        values_(keys_ + kBlockKeys * head.keySize),
        room_(values_ + kValueStride * panelsFor(head.valueSize)),
        states_(room_ + static_cast<size_t>(wideningScratch(kBlockKeys, head))) {
    std::fill_n(states_, queries.size() * strideOf(head), 0.0F);
    for (size_t i = 0; i < queries.size(); ++i) {
      runningOf(i).peak.fill(std::numeric_limits<float>::lowest());
    }
  }

  void attendTo(KeyRange block) const {
    const size_t count = block.end - block.first;
    const auto rowsOf = [&](const void* all, size_t stride, size_t size) {
      return floatRows(all, head_.halves, block.first * stride, stride, count, size, room_);
    };
    packKeys(rowsOf(head_.keys, head_.keyStride, head_.keySize), count, head_.keySize, head_.scale,
             keys_);
    packValues(rowsOf(head_.values, head_.valueStride, head_.valueSize), count, head_.valueSize,
               kValueStride, values_);
    for (size_t first = 0; first < queries_.size(); first += kQueriesAtOnce) {
      attendGroup(first, block);
    }
  }

  void finish() const {
    const size_t size = head_.valueSize;
    for (size_t i = 0; i < queries_.size(); ++i) {
      const float total = sumOfLanes(load(&runningOf(i).totals));
      queries_[i].undefined = !(total > 0);
      const F32x4 factor = splat(1 / total);
      const float* sums = sumsOf(i);
      float* result = queries_[i].result;
      size_t at = 0;
#pragma nounroll
      for (; at + kLanes <= size; at += kLanes) store(result + at, load(sums + at) * factor);
      if (at < size) storePartial(result + at, load(sums + at) * factor, size - at);
    }
  }

 private:
  /// A cache line more than they hold, so that they do not compete for the same sets of the cache.
  static constexpr size_t kScoreStride = kBlockKeys + 16;
  static constexpr size_t kValueStride = kBlockKeys * kPanelWidth + 16;

  static constexpr size_t strideOf(const AttendedHead& head) {
    return kRunningFloats + inPanels(head.valueSize);
  }
  Running& runningOf(size_t query) const {
    return *reinterpret_cast<Running*>(states_ + query * strideOf(head_));
  }
  float* sumsOf(size_t query) const { return states_ + query * strideOf(head_) + kRunningFloats; }

  /// For kQueriesAtOnce queries, from that of this number on.
  void attendGroup(size_t number, KeyRange block) const {
    const auto group = queries_.subspan(number, std::min(kQueriesAtOnce, queries_.size() - number));
    const KeyRange seen = seenBy(group, block);
    if (seen.first >= seen.end) return;
    // Scores are computed for whole panels of keys.
    const size_t skipped = (seen.first - block.first) / kPanelWidth * kPanelWidth;
    const size_t origin = block.first + skipped;
    const size_t width = inPanels(seen.end - origin);

    std::array<const float*, kQueriesAtOnce> rows;
#pragma clang loop vectorize(disable) unroll(disable)
    for (size_t i = 0; i < group.size(); ++i) rows[i] = group[i].row;
    gemm(group.size(), {.starts = rows.data(), .length = head_.keySize},
         {keys_ + skipped * head_.keySize, kPanelWidth * head_.keySize, width},
         {.result = scores_, .resultStride = kScoreStride});

    for (size_t i = 0; i < group.size(); ++i) {
      const Query& query = group[i];
      float* scores = scores_ + i * kScoreStride;
      if (head_.softcap > 0) capScores(scores, width, head_.softcap);
      if (query.bias != nullptr) {
        addBias(scores, seen.end - origin, query.bias + origin * head_.biasStride, head_);
      }
      const auto hide = [&](size_t from, size_t to) {
#pragma clang loop vectorize(disable) unroll(disable)
        for (size_t key = from; key < to; ++key) scores[key - origin] = -kInfinity;
      };
      hide(origin, std::min(query.firstKey, seen.end));
      hide(std::clamp(query.endKey, origin, seen.end), origin + width);
      weigh(scores, width, runningOf(number + i), sumsOf(number + i), head_.valueSize);
    }

    float* sums = sumsOf(number);
    gemm(group.size(), seen.end - seen.first, scores_ + (seen.first - origin), kScoreStride,
         {values_ + (seen.first - block.first) * kPanelWidth, kValueStride,
          inPanels(head_.valueSize)},
         {.result = sums,
          .resultStride = strideOf(head_),
          .residual = sums,
          .residualStride = strideOf(head_)});
  }

  std::span<Query> queries_;
  const AttendedHead& head_;
  float* scores_;
  float* keys_;
  float* values_;
  /// Where float16 keys and values are widened.
  float* room_;
  float* states_;
};

}  // namespace

uint64_t attentionScratch(size_t queries, const AttendedHead& head) {
  return Workspace::floatsFor(queries, head);
}

void attendTogether(std::span<Query> queries, const AttendedHead& head, float* scratch) {
  const Workspace workspace(queries, head, scratch);
  const KeyRange all = seenBy(queries, {0, std::numeric_limits<size_t>::max()});
  for (size_t first = all.first; first < all.end; first += kBlockKeys) {
    workspace.attendTo({first, std::min(first + kBlockKeys, all.end)});
  }
  workspace.finish();
}

}  // namespace heddle::cpu
