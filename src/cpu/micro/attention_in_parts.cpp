#include <algorithm>
#include <array>
#include <limits>
#include <type_traits>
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

/// Calls `step(own, rows, offset, load)` for each vector of `size` elements, with pointers that are
/// moved on once for several steps. Each step has an exit, for the reason given in steps.h.
template <class Own, class Step>
[[gnu::always_inline]] inline void forEachVector(Own own, FourRows rows, size_t size, Step step) {
  constexpr size_t kSteps = 8;
  const size_t whole = size / kLanes * kLanes;
  if (whole < size) {
    step(own, rows, whole, [=](const float* from) { return loadPartial(from, size - whole); });
  }
  const auto endsWithin = [&]<size_t... kStep>(size_t left, std::index_sequence<kStep...>) {
    const auto loadWhole = [](const float* from) { return load(from); };
    return ((step(own, rows, kStep * kLanes, loadWhole), left == kStep + 1) || ...);
  };
  if (whole == 0) return;
  for (size_t left = size / kLanes; !endsWithin(left, std::make_index_sequence<kSteps>());
       left -= kSteps) {
    for (auto& row : own) row += kSteps * kLanes;
    for (const float*& row : rows) row += kSteps * kLanes;
  }
}

/// Calls `visit(query, count)` for the queries from `first` up to `end`: two at a time, which then
/// share their loads, and the last alone. The count is a constant.
template <class Visit>
[[gnu::always_inline]] inline void inPairs(size_t first, size_t end, Visit visit) {
  for (; first + 2 <= end; first += 2) visit(first, std::integral_constant<size_t, 2>());
  if (first < end) visit(first, std::integral_constant<size_t, 1>());
}

/// Stores the scores of each query with four keys, kPartKeys after those of the query before.
template <size_t kQueries>
[[gnu::always_inline]] inline void score(const Query* queries, const FourRows& keys,
                                         const AttendedHead& head, float* scores) {
  std::array<const float*, kQueries> starts{};
  for (size_t q = 0; q < kQueries; ++q) starts[q] = queries[q].row;
  std::array<std::array<F32x4, kLanes>, kQueries> sums{};
  const auto step = [&](const auto& own, const FourRows& rows, size_t at, auto load) {
    for (size_t i = 0; i < kLanes; ++i) {
      for (size_t q = 0; q < kQueries; ++q)
        sums[q][i] = multiplyAdd(load(own[q] + at), load(rows[i] + at), sums[q][i]);
    }
  };
  forEachVector(starts, keys, head.keySize, step);
  for (size_t q = 0; q < kQueries; ++q) {
    const auto lanes = transposed(sums[q][0], sums[q][1], sums[q][2], sums[q][3]);
    store(scores + q * kPartKeys, ((lanes[0] + lanes[1]) + (lanes[2] + lanes[3])) * head.scale);
  }
}

/// Adds four values to the sums of each query, times that query's weights.
template <size_t kQueries>
[[gnu::always_inline]] inline void addValues(const float* weights, const FourRows& values,
                                             size_t size, float* sums, size_t sumStride) {
  std::array<std::array<F32x4, kLanes>, kQueries> factors{};
  std::array<float*, kQueries> starts{};
  for (size_t q = 0; q < kQueries; ++q) {
    starts[q] = sums + q * sumStride;
    for (size_t i = 0; i < kLanes; ++i) factors[q][i] = splat(weights[q * kPartKeys + i]);
  }
  const auto step = [&](const auto& own, const FourRows& rows, size_t at, auto loadValue) {
    std::array<F32x4, kQueries> sum{};
    for (size_t q = 0; q < kQueries; ++q) sum[q] = load(own[q] + at);
    for (size_t i = 0; i < kLanes; ++i) {
      const F32x4 value = loadValue(rows[i] + at);
      for (size_t q = 0; q < kQueries; ++q) sum[q] = multiplyAdd(factors[q][i], value, sum[q]);
    }
    for (size_t q = 0; q < kQueries; ++q) store(own[q] + at, sum[q]);
  };
  forEachVector(starts, values, size, step);
}

/// The keys of one part. All the keys that are seen are cut into quarters, one for each lane, and a
/// part takes a few from each. A thread that goes from part to part thus reads four long streams.
struct PartKeys {
  PartKeys(KeyRange all, size_t part)
      : seen(all), quarter(inFours(std::max(all.first, all.end) - all.first) / kLanes) {
    const size_t skipped = std::min(part * kPartKeys / kLanes, quarter);
    first = all.first + skipped;
    places = std::min((quarter - skipped) * kLanes, kPartKeys);
  }

  /// The key that has this place among the scores. It may be up to three past the last.
  size_t at(size_t place) const { return first + place % kLanes * quarter + place / kLanes; }

  KeyRange seen;
  size_t quarter;
  size_t first;
  size_t places;
};

/// Turns the products of a query with some keys into weights.
[[gnu::noinline]] void weigh(const Query& query, const AttendedHead& head, const PartKeys& keys,
                             float* scores, float* part) {
  const size_t count = keys.places;
  if (head.softcap > 0) capScores(scores, count, head.softcap);
  if (query.bias != nullptr || query.firstKey > keys.first || keys.at(count - 1) >= query.endKey) {
#pragma clang loop vectorize(disable) unroll(disable)
    for (size_t i = 0; i < count; ++i) {
      const size_t key = keys.at(i);
      if (key < query.firstKey || key >= query.endKey) {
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
                  size_t part, float* parts, size_t partStride, float* scratch) {
  const AttendedHead head = given;  // A copy cannot alias the results.
  const PartKeys keys(seenBy(queries, {0, std::numeric_limits<size_t>::max()}), part);
  const size_t heads = queries.size() / perHead;
  float* zeros = scratch + queries.size() * kPartKeys;
  float* room = zeros + partSize(head);
  for (size_t place = 0; place < keys.places; place += kLanes) {
    FourRows rows{};
    size_t headStride = 0;
    for (size_t i = 0; i < kLanes; ++i) {
      const size_t key = std::min(keys.at(place + i), keys.seen.end - 1);
      const FloatRows ofHeads =
          floatRows(head.keys, head.halves, key * head.keyStride, head.keyHeadStride, heads,
                    head.keySize, room + i * heads * head.keySize);
      rows[i] = ofHeads.data;
      headStride = ofHeads.stride;
    }
    for (size_t first = 0; first < queries.size(); first += perHead) {
      inPairs(first, first + perHead, [&](size_t query, auto together) {
        score<together>(&queries[query], rows, head, scratch + query * kPartKeys + place);
      });
      for (const float*& row : rows) row += headStride;
    }
  }

  for (size_t query = 0; query < queries.size(); ++query) {
    std::fill_n(parts + query * partStride, partSize(head), 0.0F);
    weigh(queries[query], head, keys, scratch + query * kPartKeys, parts + query * partStride);
  }

  // These stand in for the values past the last, where a weight of zero might meet an infinity.
  std::fill_n(zeros, head.valueSize, 0.0F);
  for (size_t place = 0; place < keys.places; place += kLanes) {
    std::array<FloatRows, kLanes> ofHeads{};
    for (size_t i = 0; i < kLanes; ++i) {
      const size_t key = keys.at(place + i);
      ofHeads[i] =
          key >= keys.seen.end
              ? FloatRows{zeros, 0}
              : floatRows(head.values, head.halves, key * head.valueStride, head.valueHeadStride,
                          heads, head.valueSize, room + i * heads * head.valueSize);
    }
    for (size_t first = 0, index = 0; index < heads; first += perHead, ++index) {
      FourRows rows{};
      for (size_t i = 0; i < kLanes; ++i) rows[i] = ofHeads[i].data + index * ofHeads[i].stride;
      inPairs(first, first + perHead, [&](size_t query, auto together) {
        addValues<together>(scratch + query * kPartKeys + place, rows, head.valueSize,
                            parts + query * partStride + kSums, partStride);
      });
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
