// Attention, a block of keys at a time. There is one kernel for many queries and one for a
// decoder's few.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

namespace heddle::cpu {

struct AttendedHead {
  const void* keys = nullptr;
  const void* values = nullptr;
  /// Whether those are float16 rather than float32. They are then widened a block at a time.
  bool halves = false;
  size_t keyStride = 0;
  size_t valueStride = 0;
  /// From this head to the next.
  size_t keyHeadStride = 0;
  size_t valueHeadStride = 0;
  size_t keySize = 0;
  size_t valueSize = 0;
  /// From one key's bias to the next: 1, or 0 if they share one.
  size_t biasStride = 1;
  float scale = 1;
  /// None if 0.
  float softcap = 0;
  /// If negative, a bias of at most this replaces its score.
  float fill = 0;
};

struct Query {
  const float* row = nullptr;
  /// For each key. Null in every query, or in none.
  const float* bias = nullptr;
  float* result = nullptr;
  /// The keys that it may see.
  size_t firstKey = 0;
  size_t endKey = 0;
  /// Set if its softmax has no keys or is NaN. The result then holds anything.
  bool undefined = false;
};

struct KeyRange {
  size_t first;
  size_t end;
};

/// This many queries are computed together. It is a multiple of gemmTileRows() in every build.
inline constexpr size_t kQueriesAtOnce = 12;

/// The floats of scratch that attendTogether needs.
uint64_t attentionScratch(size_t queries, const AttendedHead& head);

/// Narrows the range of each query to leave out keys whose bias is too low for any score to give
/// them a weight. `room` is the scratch of attendTogether, which this precedes.
void skipHiddenKeys(std::span<Query> queries, const AttendedHead& head, float* room);

/// Each block of keys and values is packed once, and both products are gemm's. What a query has
/// summed is rescaled whenever a block has a higher score.
void attendTogether(std::span<Query> queries, const AttendedHead& head, float* scratch);

/// The most keys in a part.
inline constexpr size_t kPartKeys = 128;

/// The floats of scratch in which so many keys, and then their values, are widened.
constexpr uint64_t wideningScratch(size_t keys, const AttendedHead& head) {
  return head.halves ? uint64_t{keys} * std::max(head.keySize, head.valueSize) : 0;
}

/// The floats of what one part of the keys gives one query.
constexpr size_t partSize(const AttendedHead& head) { return (head.valueSize + 3) / 4 * 4 + 4; }

/// For queries too few to repay packing, `perHead` for each of some consecutive heads. It goes
/// through all the heads for each few keys, which reads a length-major cache front to back. The
/// parts are numbered from 0, and those that the keys do not reach are empty. Each query's part
/// goes `partStride` after the last. Scratch holds kPartKeys floats for each query, a part, and the
/// room to widen four keys of each head.
void attendToPart(std::span<const Query> queries, size_t perHead, const AttendedHead& head,
                  size_t part, float* parts, size_t partStride, float* scratch);

/// Makes a query's result of its consecutive parts, which it overwrites.
void joinParts(Query& query, const AttendedHead& head, float* parts, size_t count);

}  // namespace heddle::cpu
