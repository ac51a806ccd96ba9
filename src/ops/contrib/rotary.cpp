// The rotary embeddings of the com.microsoft domain, in terms of ONNX's RotaryEmbedding.

#include <algorithm>

#include "ops/contrib/contrib.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {

enum RotaryInput : uint8_t { kRotated, kPositionIds, kCosineCache, kSineCache };

Attributes standardRotaryAttributes(const Expansion& call) {
  call.expectRank(kRotated, 3, 4);
  Attributes attributes =
      call.attributes.select({"interleaved", "num_heads", "rotary_embedding_dim"});
  if (call.rank() == 3 && !attributes.flag("rotary_embedding_dim")) {
    // The caches then span a whole head, which gives its size.
    attributes.set("num_heads",
                   OpCall::fixed(floorDiv(call.dim(kRotated, 2), call.dim(kCosineCache, -1) * 2)));
  }
  return attributes;
}

/// A cache with one column for each rotated pair. A model's may be as wide as half a head. ONNX
/// Runtime then ignores its shape and reads shorter rows from the same elements, and so does this.
Value narrowedCache(const Expansion& call, RotaryInput input) {
  const int64_t pairs = call.attributes.integer("rotary_embedding_dim") / 2;
  call.expectRank(input, 2);
  if (pairs == 0 || call.dim(input, 1) == pairs) return call[input];
  const Value rows = dimOf(call[input], 0);
  return reshape(slice(reshape(call[input], {-1}), 0, 0, rows * pairs), {rows, pairs});
}

/// ONNX Runtime takes no notice of this operator's `scale`.
Values contribRotaryEmbedding(Expansion& call) {
  const Attributes attributes = standardRotaryAttributes(call);
  const Value given = call[kPositionIds];
  const Value positions =
      given.rank() == 2 ? given : positionsFrom(reshape(given, {1}), dimOf(call[kRotated], -2));
  return {emit("RotaryEmbedding",
               {call[kRotated], narrowedCache(call, kCosineCache), narrowedCache(call, kSineCache),
                positions},
               attributes)};
}

/// For each rotated pair, which of a token's three positions turns it: time, height or width.
Value streamOfEachPair(const Expansion& call, int64_t pairs) {
  const Ints& sections = call.attributes.ints("mrope_section");
  const auto fits = [&](int64_t size) { return size >= 0 && size <= pairs; };
  if (sections.size() != 3 || !std::ranges::all_of(sections, fits) ||
      sections[0] + sections[1] + sections[2] != pairs) {
    fail(ErrorCode::InvalidArgument, "mrope_section is ", sections,
         ", not three sizes that add up to ", pairs);
  }
  const int64_t layout = call.attributes.integer("mrope_layout");
  refuseIf(layout != 0 && layout != 1, "an mrope_layout other than 0 and 1");
  const Value pair = iota(call.builder, pairs);
  if (layout == 0) {
    const auto from = [&](int64_t first) { return cast(greater(pair, first - 1), DType::Int64); };
    return from(sections[0]) + from(sections[0] + sections[1]);
  }
  // The three take turns, and time stands in for one whose section is used up.
  const Value turn = binary("Mod", pair, 3);
  return where(less(pair / 3, gather(call.builder.ints(sections), turn, 0)), turn, 0);
}

Values multimodalRotaryEmbedding(Expansion& call) {
  const Attributes attributes = standardRotaryAttributes(call);
  call.expectRank(kPositionIds, 3);
  call.expectEqual(call.dim(kPositionIds, 0), 3, "the first dimension of position_ids and 3");
  const auto angles = [&](RotaryInput input) {
    call.expectRank(input, 2);
    const Value cache = call[input];
    const Value streams = streamOfEachPair(call, OpCall::fixed(cache.dim(1)));
    const Value rows = gather(cache, call[kPositionIds], 0);
    const Value picks = expand(streams, {1, shapeOf(rows, 1, 4)});
    return squeeze(emit("GatherElements", {rows, picks}), {0}) * call.attributes.real("scale");
  };
  return {emit("RotaryEmbedding", {call[kRotated], angles(kCosineCache), angles(kSineCache)},
               attributes)};
}

}  // namespace

Value positionsFrom(Value start, Value count) {
  return slice(reshape(start, {1, -1}), 1, 0, 1) + iota(start.builder(), count);
}

void addContribRotaryOps(OpRegistry& registry) {
  // is_packed_batching only lets a sequence be longer than the caches, which it may always be here.
  constexpr std::string_view kSignature =
      "input:F, position_ids:int64, cos_cache:F, sin_cache:F -> output:F";
  registry.add({.name = "com.microsoft.RotaryEmbedding",
                .signature = kSignature,
                .attributes = "interleaved:int=0, is_packed_batching:int=0, num_heads:int=0, "
                              "rotary_embedding_dim:int=0, scale:float=1",
                .expand = contribRotaryEmbedding});
  registry.add({.name = "com.microsoft.MRotaryEmbedding",
                .signature = kSignature,
                .attributes = "interleaved:int=0, is_packed_batching:int=0, mrope_layout:int=0, "
                              "mrope_section:ints, num_heads:int=0, rotary_embedding_dim:int=0, "
                              "scale:float=1",
                .expand = multimodalRotaryEmbedding});
}

}  // namespace heddle::ops
