// The attention operators of ONNX Runtime's com.microsoft domain. Each arranges its operands, and
// leaves the rest to the fused operators or to ONNX's Attention or RotaryEmbedding.

#include "ops/attention.h"
#include "ops/families.h"
#include "ops/fused_attention.h"

namespace heddle::ops {
namespace {

void refuseIf(bool asked, const char* feature) {
  if (asked) fail(ErrorCode::Unsupported, feature, " is not supported");
}

/// Each is [batch, heads, length, size].
struct Heads {
  Value query;
  Value key;
  Value value;
};

/// In this domain, a scale of zero asks for the default.
Attributes scoreAttributes(const Expansion& call) {
  Attributes attributes = call.attributes.select({"scale", "softcap"});
  if (attributes.real("scale") == 0) attributes.erase("scale");
  return attributes;
}

/// The result as [batch, length, hidden].
Value attend(const Expansion& call, const Heads& heads, Value bias) {
  return mergeHeads(
      emit("Attention", {heads.query, heads.key, heads.value, bias}, scoreAttributes(call)));
}

/// The three parts of a last axis that holds queries, then keys, then values.
Heads splitProjections(Value packed, Value querySize, Value keySize) {
  const Value keyEnd = querySize + keySize;
  return {slice(packed, -1, 0, querySize), slice(packed, -1, querySize, keyEnd),
          slice(packed, -1, keyEnd, dimOf(packed, -1))};
}

/// Which keys a padding mask shows, as bools [batch, 1, 1 or queries, keys]. A vector holds the end
/// of each sequence and then, optionally, the start of each.
Value visibleKeys(Value mask, Value batch, Value keyCount) {
  refuseIf(mask.rank() < 1 || mask.rank() > 3, "a padding mask of this rank");
  if (mask.rank() > 1) {
    const Extent rows = mask.rank() == 3 ? Extent(dimOf(mask, 1)) : Extent(1);
    return greater(reshape(mask, {batch, 1, rows, keyCount}), 0);
  }
  const Value hasStarts = minimum(maximum(dimOf(mask, 0) - batch, 0), 1);
  const Value given = reshape(cast(mask, DType::Int64), {hasStarts + 1, batch, 1, 1, 1});
  const Value bounds = padTo(given, 0, mask.builder().ints({2}), 0);
  const auto before = [&](int64_t row) {
    return less(iota(mask.builder(), keyCount), gather(bounds, mask.builder().integer(row), 0));
  };
  return emit("And", {before(0), emit("Not", {before(1)})});
}

/// What Attention and MultiHeadAttention have in common. The past joins the keys and values.
Value attendWithPadding(Expansion& call, Heads& heads, Value pastKey, Value pastValue, Value mask,
                        Value bias) {
  Builder& builder = call.builder;
  const Value zero = builder.scalar(call.dtype(), 0);
  if (pastKey) {
    heads.key = concat({pastKey, heads.key}, 2);
    heads.value = concat({pastValue, heads.value}, 2);
  }
  const Value queryCount = dimOf(heads.query, 2);
  const Value keyCount = dimOf(heads.key, 2);
  if (bias) bias = reshape(bias, {shapeOf(bias, 0, 3), keyCount});
  if (mask) {
    if (mask.rank() == 1) {
      refuseIf(mask.dim(0) == heads.query.dim(0) * 3 + 2, "a mask of cumulative lengths");
    }
    const Value padding = where(visibleKeys(mask, dimOf(heads.query, 0), keyCount), zero,
                                call.attributes.real("mask_filter_value"));
    bias = bias ? bias + padding : padding;
  }
  if (call.attributes.flag("unidirectional")) {
    // A lone query sees every key, also where a cache is passed as the keys themselves.
    const Value lone = maximum(2 - queryCount, 0) * keyCount;
    const Value start = pastKey ? dimOf(pastKey, 2) + lone : lone;
    bias = causalBias(bias ? bias : zero, start, queryCount, keyCount);
  }
  return attend(call, heads, bias);
}

Values packedAttention(Expansion& call) {
  enum : uint8_t { kInput, kWeights, kBias, kMask, kPast, kAttentionBias, kPastLength };
  refuseIf(call.attributes.flag("do_rotary"), "do_rotary");
  refuseIf(call.attributes.flag("past_present_share_buffer") || call.has(kPastLength),
           "past_present_share_buffer");
  call.expectRank(kWeights, 2);
  Builder& builder = call.builder;
  const Value width = dimOf(call[kWeights], 1);
  Value keySize = width / 3;
  if (const Ints sizes = call.attributes.intsOr("qkv_hidden_sizes", {}); !sizes.empty()) {
    if (sizes.size() != 3 || sizes[0] != sizes[1] || sizes[0] < 0 || sizes[2] < 0) {
      fail(ErrorCode::InvalidArgument, "qkv_hidden_sizes is ", sizes,
           ", not three sizes of which the first two are equal");
    }
    call.expectEqual(call.dim(kWeights, 1), Dim(sizes[0]) * 2 + sizes[2],
                     "the width of the weights and the sum of qkv_hidden_sizes");
    keySize = builder.ints({sizes[0]});
  }
  Value projected = matmul(call[kInput], call[kWeights]);
  if (call[kBias]) projected = projected + reshape(call[kBias], {width});
  Heads heads = splitProjections(projected, keySize, keySize);
  for (Value* part : {&heads.query, &heads.key, &heads.value}) {
    *part = splitHeads(call, *part, call.count("num_heads"));
  }

  if (call[kPast]) call.expectEqual(call.dim(kPast, 0), 2, "the first dimension of past and 2");
  const auto past = [&](int64_t half) {
    return call[kPast] ? gather(call[kPast], builder.integer(half), 0) : Value();
  };
  const Value output =
      attendWithPadding(call, heads, past(0), past(1), call[kMask], call[kAttentionBias]);
  if (call.outputCount() == 1) return {output};
  return {output, concat({unsqueeze(heads.key, {0}), unsqueeze(heads.value, {0})}, 0)};
}

Values multiHeadAttention(Expansion& call) {
  enum : uint8_t {
    kQuery,
    kKey,
    kValue,
    kBias,
    kMask,
    kAttentionBias,
    kPastKey,
    kPastValue,
    kPastLength,
    kBeams
  };
  refuseIf(call.has(kPastLength) || call.has(kBeams), "past_sequence_length or cache_indirection");
  refuseIf(call.outputCount() > 3, "the result qk");
  refuseIf(!call.has(kKey) || !call.has(kValue), "a packed query or key");
  if (call.has(kPastKey) != call.has(kPastValue)) {
    fail(ErrorCode::InvalidArgument, "past_key and past_value must be given together");
  }
  // Cross-attention may pass keys and values as its cache holds them: in heads, and biased already.
  const bool cached = call.rank(kKey) == 4;
  refuseIf(cached && call.has(kPastKey), "a past beside keys of rank 4");
  Heads biases;
  if (call[kBias]) {
    call.expectRank(kBias, 1);
    biases = splitProjections(call[kBias], dimOf(call[kQuery], -1), dimOf(call[kQuery], -1));
  }
  const auto split = [&](Value x, Value bias) {
    return splitHeads(call, bias ? x + bias : x, call.count("num_heads"));
  };
  Heads heads = {split(call[kQuery], biases.query),
                 cached ? call[kKey] : split(call[kKey], biases.key),
                 cached ? call[kValue] : split(call[kValue], biases.value)};
  const Value output = attendWithPadding(call, heads, call[kPastKey], call[kPastValue], call[kMask],
                                         call[kAttentionBias]);
  return {output, heads.key, heads.value};
}

/// Positions [1, count] that follow the first element of `start`.
Value positionsFrom(Value start, Value count) {
  return slice(reshape(start, {1, -1}), 1, 0, 1) + iota(start.builder(), count);
}

/// A sink is a score for each head that takes part in the softmax and has no value. That is a
/// further key and value of zeros, with the sink for its bias.
Value addSink(Heads& heads, Value bias, Value sink) {
  const Value rows = shapeOf(heads.query, 0, 3);
  const Value keyCount = dimOf(heads.key, 2);
  heads.key = padTo(heads.key, 2, keyCount + 1, 0);
  heads.value = padTo(heads.value, 2, keyCount + 1, 0);
  return concat({expand(bias, {rows, keyCount}), expand(sink, {rows, 1})}, 3);
}

namespace group_query {

enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,
  kTotal,
  kCosines,
  kSines,
  kPositions,
  kBias,
  kSink
};

/// Each is [batch, length, heads * size].
Heads projections(Expansion& call) {
  if (call.has(kKey) != call.has(kValue) || call.has(kPastKey) != call.has(kPastValue)) {
    fail(ErrorCode::InvalidArgument, "keys and values must be given together");
  }
  if (call.has(kKey)) return {call[kQuery], call[kKey], call[kValue]};
  const int64_t queryHeads = call.count("num_heads");
  const int64_t keyHeads = call.count("kv_num_heads");
  const Value size = dimOf(call[kQuery], -1) / checkedAdd(queryHeads, checkedMultiply(keyHeads, 2));
  return splitProjections(call[kQuery], size * queryHeads, size * keyHeads);
}

/// Whether a projection is known to have a row for each query. A layer that reads another layer's
/// cache has keys and values of no rows.
bool hasAllTokens(const Expansion& call, Value part) { return part.dim(1) == call.dim(kQuery, 1); }

void rotateProjections(Expansion& call, Heads& parts, Value start, Value total) {
  if (!call[kCosines] || !call[kSines]) {
    fail(ErrorCode::InvalidArgument, "do_rotary needs cos_cache and sin_cache");
  }
  const Value count = dimOf(parts.query, 1);
  const Value given = call[kPositions];
  // A first prompt counts on from the first of the given positions.
  const Value positions = given ? where(equal(total, count), positionsFrom(given, count), given)
                                : unsqueeze(start, {1}) + iota(call.builder, count);
  const auto rotated = [&](Value x, std::string_view heads) {
    const Value own = hasAllTokens(call, x) ? positions : slice(positions, 1, 0, dimOf(x, 1));
    return emit("RotaryEmbedding", {x, call[kCosines], call[kSines], own},
                {{"interleaved", call.attributes.integer("rotary_interleaved")},
                 {"num_heads", call.count(heads)},
                 {"rotary_embedding_dim", OpCall::fixed(call.dim(kCosines, -1) * 2)}});
  };
  parts.query = rotated(parts.query, "num_heads");
  parts.key = rotated(parts.key, "kv_num_heads");
}

Values attention(Expansion& call) {
  refuseIf(call.attributes.flag("qk_output") || call.outputCount() > 3, "the result output_qk");
  call.expectRank(kQuery, 3);
  Heads parts = projections(call);
  const Value count = dimOf(parts.query, 1);
  const Value total = reshape(cast(call[kTotal], DType::Int64), {1});
  // A prompt that is padded at its end has fewer tokens than the node is given, and no past.
  const Value last = reshape(cast(call[kLastPositions], DType::Int64), {dimOf(parts.query, 0)});
  const auto startOf = [&](Value part) { return maximum(last + 1 - dimOf(part, 1), 0); };
  const Value start = startOf(parts.query);
  const Value keyStart = hasAllTokens(call, parts.key) ? start : startOf(parts.key);
  if (call.attributes.flag("do_rotary")) rotateProjections(call, parts, start, total);

  // The cache is either exactly as long as its tokens, or a buffer with room to spare.
  const auto present = [&](Value past, Value part) {
    const Value fresh = splitHeads(call, part, call.count("kv_num_heads"));
    if (!past) return padTo(fresh, 2, total, 0);
    for (const int64_t axis : {0, 1, 3}) {
      call.expectEqual(past.dim(axis), fresh.dim(axis),
                       "the sizes of the past and of what joins it");
    }
    return appendToCache({past, fresh, keyStart, total});
  };
  const Value key = present(call[kPastKey], parts.key);
  const Value value = present(call[kPastValue], parts.value);
  Heads heads = {splitHeads(call, parts.query, call.count("num_heads")), key, value};
  checkHeads(call, heads.query, key, value);

  const Value capacity = dimOf(key, 2);
  Value bias = call[kBias] ? padTo(call[kBias], -1, capacity, 0) : Value();
  if (bias)
    call.expectBroadcastsTo(
        bias.shape(), {heads.query.dim(0), heads.query.dim(1), heads.query.dim(2), key.dim(2)});
  const int64_t window = call.attributes.integer("local_window_size");
  if (call[kSink] || call.attributes.integer("smooth_softmax") == 1) {
    const Value zero = call.builder.scalar(call.dtype(), 0);
    const Value sink = call[kSink] ? reshape(call[kSink], {dimOf(heads.query, 1), 1, 1}) : zero;
    bias = addSink(heads, causalBias(bias ? bias : zero, start, count, capacity, window), sink);
    return {attend(call, heads, bias), key, value};
  }
  const Attributes attributes =
      scoreAttributes(call)
          .set("undefined_rows", static_cast<int64_t>(UndefinedRows::ZeroIfAllHidden))
          .set("window", window);
  return {mergeHeads(fusedAttention({heads.query, key, value, bias, start}, attributes)), key,
          value};
}

}  // namespace group_query

Values contribRotaryEmbedding(Expansion& call) {
  refuseIf(call.attributes.flag("is_packed_batching"), "is_packed_batching");
  refuseIf(call.attributes.real("scale") != 1, "a scale other than 1");
  call.expectRank(0, 3, 4);
  Attributes attributes =
      call.attributes.select({"interleaved", "num_heads", "rotary_embedding_dim"});
  if (call.rank() == 3 && !attributes.flag("rotary_embedding_dim")) {
    // The caches then span a whole head, which gives its size.
    attributes.set("num_heads", OpCall::fixed(floorDiv(call.dim(0, 2), call.dim(2, -1) * 2)));
  }
  const Value positions =
      call.rank(1) == 2 ? call[1] : positionsFrom(reshape(call[1], {1}), dimOf(call[0], -2));
  return {emit("RotaryEmbedding", {call[0], call[2], call[3], positions}, attributes)};
}

}  // namespace

void addContribAttentionOps(OpRegistry& registry) {
  registry.add({.name = "com.microsoft.Attention",
                .signature = "input:F, weights:F, bias?:F, mask_index?:int32, past?:F, "
                             "attention_bias?:F, past_sequence_length?:int32 -> "
                             "output:F, present?:F",
                .attributes = "do_rotary:int=0, mask_filter_value:float=-10000, num_heads:int, "
                              "past_present_share_buffer:int=0, qkv_hidden_sizes?:ints, "
                              "rotary_embedding_dim?:int, scale:float=0, unidirectional:int=0",
                .expand = packedAttention});
  registry.add({.name = "com.microsoft.MultiHeadAttention",
                .signature = "query:F, key?:F, value?:F, bias?:F, key_padding_mask?:int32, "
                             "attention_bias?:F, past_key?:F, past_value?:F, "
                             "past_sequence_length?:int32, cache_indirection?:int32 -> "
                             "output:F, present_key?:F, present_value?:F, qk?:F",
                .attributes = "mask_filter_value:float=-10000, num_heads:int, scale:float=0, "
                              "unidirectional:int=0",
                .expand = multiHeadAttention});
  registry.add({.name = "com.microsoft.GroupQueryAttention",
                .signature =
                    "query:F, key?:F, value?:F, past_key?:F, past_value?:F, "
                    "seqlens_k:int32, total_sequence_length:int32, cos_cache?:F, "
                    "sin_cache?:F, position_ids?:int64, attention_bias?:F, head_sink?:F -> "
                    "output:F, present_key?:F, present_value?:F, output_qk?:F",
                .attributes = "do_rotary:int=0, kv_num_heads:int, local_window_size:int=-1, "
                              "num_heads:int, qk_output:int=0, rotary_interleaved:int=0, "
                              "scale:float=0, smooth_softmax:int=-1, softcap:float=0",
                .expand = group_query::attention});
  registry.add({.name = "com.microsoft.RotaryEmbedding",
                .signature = "input:F, position_ids:int64, cos_cache:F, sin_cache:F -> output:F",
                .attributes = "interleaved:int=0, is_packed_batching:int=0, num_heads:int=0, "
                              "rotary_embedding_dim:int=0, scale:float=1",
                .expand = contribRotaryEmbedding});
}

}  // namespace heddle::ops
