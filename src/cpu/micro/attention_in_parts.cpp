#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "cpu/micro/attention_parts.h"
#include "cpu/micro/fold.h"

namespace heddle::cpu {
namespace {

using namespace simd;
using FourRows = std::array<const float*, kLanes>;

// A part holds the highest score, the total of the weights relative to that, and then the sum of
// the values times those weights.
constexpr size_t kPeak = 0;
constexpr size_t kTotal = 1;
constexpr size_t kSums = kLanes;

/// Calls `step(first, rows, offset, load)` for each vector of `size` elements, with pointers that
/// are moved on once for several steps. Each step has an exit, for the reason given in gemm.cpp.
template <class Float, class Step>
[[gnu::always_inline]] inline void forEachVector(Float* first, FourRows rows, size_t size,
                                                 Step step) {
  constexpr size_t kSteps = 8;
  const size_t whole = size / kLanes * kLanes;
  if (whole < size) {
    step(first, rows, whole, [=](const float* from) { return loadPartial(from, size - whole); });
  }
  const auto endsWithin = [&]<size_t... kStep>(size_t left, std::index_sequence<kStep...>) {
    const auto loadWhole = [](const float* from) { return load(from); };
    return ((step(first, rows, kStep * kLanes, loadWhole), left == kStep + 1) || ...);
  };
  if (whole == 0) return;
  for (size_t left = size / kLanes; !endsWithin(left, std::make_index_sequence<kSteps>());
       left -= kSteps) {
    first += kSteps * kLanes;
    for (const float*& row : rows) row += kSteps * kLanes;
  }
}

[[gnu::always_inline]] inline F32x4 scoresOf(const float* query, const FourRows& keys,
                                             size_t size) {
  std::array<F32x4, kLanes> sums{};
  forEachVector(query, keys, size,
                [&](const float* row, const FourRows& rows, size_t at, auto load) {
                  for (size_t i = 0; i < kLanes; ++i)
                    sums[i] = multiplyAdd(load(row + at), load(rows[i] + at), sums[i]);
                });
  const auto lanes = transposed(sums[0], sums[1], sums[2], sums[3]);
  return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
}

[[gnu::always_inline]] inline void addValues(const float* weights, const FourRows& values,
                                             size_t size, float* sums) {
  const std::array factors{splat(weights[0]), splat(weights[1]), splat(weights[2]),
                           splat(weights[3])};
  forEachVector(sums, values, size,
                [&](float* row, const FourRows& rows, size_t at, auto loadValue) {
                  F32x4 sum = load(row + at);
                  for (size_t i = 0; i < kLanes; ++i)
                    sum = multiplyAdd(factors[i], loadValue(rows[i] + at), sum);
                  store(row + at, sum);
                });
}

/// Which key of `count` has this place among the scores. The four of a vector lie a quarter of the
/// keys apart, so that each lane reads one long stream.
constexpr size_t keyAt(size_t place, size_t count) {
  return place % kLanes * (inFours(count) / kLanes) + place / kLanes;
}

/// Turns the products of a query with some keys into weights.
[[gnu::noinline]] void weigh(const Query& query, const AttendedHead& head, KeyRange keys,
                             float* scores, float* part) {
  const size_t count = inFours(keys.end - keys.first);
  if (head.softcap > 0) capScores(scores, count, head.softcap);
  const size_t end = std::min(keys.end, query.endKey);
  if (query.bias != nullptr || query.firstKey > keys.first || end < keys.first + count) {
#pragma clang loop vectorize(disable) unroll(disable)
    for (size_t i = 0; i < count; ++i) {
      const size_t key = keys.first + keyAt(i, count);
      if (key < query.firstKey || key >= end) {
        scores[i] = -kInfinity;
      } else if (query.bias != nullptr) {
        const float bias = query.bias[key * head.biasStride];
        scores[i] = head.fill < 0 && bias <= head.fill ? bias : scores[i] + bias;
      }
    }
  }
  F32x4 peaks = splat(std::numeric_limits<float>::lowest());
#pragma nounroll
  for (size_t i = 0; i < count; i += kLanes) peaks = atLeast(peaks, load(scores + i));
  const float peak = part[kPeak] = foldLanes(peaks, atLeast);
  F32x4 totals{};
#pragma nounroll
  for (size_t i = 0; i < count; i += kLanes) {
    const F32x4 weights = weightOf(load(scores + i) - peak);
    store(scores + i, weights);
    totals += weights;
  }
  part[kTotal] = sumOfLanes(totals);
}

}  // namespace

void attendToPart(std::span<const Query> queries, size_t perHead, const AttendedHead& given,
                  KeyRange keys, float* parts, size_t partStride, float* scratch) {
  const AttendedHead head = given;  // A copy cannot alias the results.
  keys = seenBy(queries, keys);
  keys.end = std::max(keys.first, keys.end);
  const size_t count = keys.end - keys.first;
  const size_t heads = queries.size() / perHead;
  float* zeros = scratch + queries.size() * kPartKeys;
  float* room = zeros + partSize(head);
  for (size_t place = 0; place < count; place += kLanes) {
    FourRows rows{};
    size_t headStride = 0;
    for (size_t i = 0; i < kLanes; ++i) {
      const size_t key = keys.first + std::min(keyAt(place + i, count), count - 1);
      const FloatRows ofHeads =
          floatRows(head.keys, head.halves, key * head.keyStride, head.keyHeadStride, heads,
                    head.keySize, room + i * heads * head.keySize);
      rows[i] = ofHeads.data;
      headStride = ofHeads.stride;
    }
    for (size_t query = 0, left = perHead; query < queries.size(); ++query) {
      store(scratch + query * kPartKeys + place,
            scoresOf(queries[query].row, rows, head.keySize) * head.scale);
      if (--left > 0) continue;
      left = perHead;
      for (const float*& row : rows) row += headStride;
    }
  }

  for (size_t query = 0; query < queries.size(); ++query) {
    std::fill_n(parts + query * partStride, partSize(head), 0.0F);
    weigh(queries[query], head, keys, scratch + query * kPartKeys, parts + query * partStride);
  }

  // These stand in for the values past the last, where a weight of zero might meet an infinity.
  std::fill_n(zeros, head.valueSize, 0.0F);
  for (size_t place = 0; place < count; place += kLanes) {
    std::array<FloatRows, kLanes> ofHeads{};
    for (size_t i = 0; i < kLanes; ++i) {
      const size_t at = keyAt(place + i, count);
      ofHeads[i] = at >= count
                       ? FloatRows{zeros, 0}
                       : floatRows(head.values, head.halves, (keys.first + at) * head.valueStride,
                                   head.valueHeadStride, heads, head.valueSize,
                                   room + i * heads * head.valueSize);
    }
    for (size_t query = 0, index = 0; query < queries.size(); ++index) {
      FourRows rows{};
      for (size_t i = 0; i < kLanes; ++i) rows[i] = ofHeads[i].data + index * ofHeads[i].stride;
      for (const size_t end = query + perHead; query < end; ++query) {
        addValues(scratch + query * kPartKeys + place, rows, head.valueSize,
                  parts + query * partStride + kSums);
      }
    }
  }
}

void joinParts(Query& query, const AttendedHead& head, float* parts, size_t count) {
  const size_t size = partSize(head);
  float peak = parts[kPeak];
#pragma clang loop vectorize(disable) unroll(disable)
  for (size_t i = 1; i < count; ++i) peak = std::max(peak, parts[i * size + kPeak]);
  // The first part gathers the others. Its total is summed as one more column.
  for (size_t i = 0; i < count; ++i) {
    const float* part = parts + i * size;
    const F32x4 share = weightOf(splat(part[kPeak] - peak));
#pragma nounroll
    for (size_t at = 0; at < size; at += kLanes) {
      store(parts + at, multiplyAdd(load(part + at), share, i == 0 ? F32x4{} : load(parts + at)));
    }
  }
  query.undefined = !(parts[kTotal] > 0);
  const float factor = 1 / parts[kTotal];
#pragma clang loop unroll(disable) interleave(disable)
  for (size_t i = 0; i < head.valueSize; ++i) query.result[i] = parts[kSums + i] * factor;
}

}  // namespace heddle::cpu
