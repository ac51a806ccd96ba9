// GroupQueryAttention, a decoder's whole attention step: norms and rotary embedding of the
// projections, the key/value cache, and attention itself.

#include "ops/attention.h"
#include "ops/contrib.h"
#include "ops/families.h"
#include "ops/fused_attention.h"

namespace heddle::ops {
namespace {
namespace group_query {

/// A sink is a score for each head that takes part in the softmax and has no value. That is a
/// further key and value of zeros, with the sink for its bias.
Value addSink(Heads& heads, Value bias, Value sink) {
  const Value rows = shapeOf(heads.query, 0, 3);
  const Value keyCount = dimOf(heads.key, 2);
  heads.key = padTo(heads.key, 2, keyCount + 1, 0);
  heads.value = padTo(heads.value, 2, keyCount + 1, 0);
  return concat({expand(bias, {rows, keyCount}), expand(sink, {rows, 1})}, 3);
}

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
  kSink,
  kKeyScale,
  kValueScale,
  kQueryNorm,
  kKeyNorm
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

/// An RMS norm of each head of the queries and of the keys.
void normalizeProjections(Expansion& call, Heads& parts) {
  if (!call[kQueryNorm] || !call[kKeyNorm]) {
    fail(ErrorCode::InvalidArgument, "q_norm_weight and k_norm_weight must be given together");
  }
  const auto normalized = [&](Value x, std::string_view heads, Input weight) {
    const Value y =
        emit("RMSNormalization", {unpackHeads(call, x, call.count(heads)), call[weight]},
             {{"epsilon", call.attributes.real("qk_norm_epsilon")}});
    return reshape(y, {shapeOf(x)});
  };
  parts.query = normalized(parts.query, "num_heads", kQueryNorm);
  parts.key = normalized(parts.key, "kv_num_heads", kKeyNorm);
}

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

/// How many of a sequence's first `tokens` a sliding cache has dropped. Each time that it
/// overflows, it drops all but the rows that the next token's window needs.
Value droppedTokens(Expansion& call, Value tokens) {
  const int64_t window = call.count("local_window_size");
  call.expectAtLeast(call.dim(kPastKey, 2), window, "the length of a sliding cache");
  const Value capacity = dimOf(call[kPastKey], 2);
  const Value atOnce = capacity - (window - 1);
  return (maximum(tokens - capacity, 0) + atOnce - 1) / atOnce * atOnce;
}

/// `count` rows of each sequence of a cache, from its row in `first` on. The last row fills up.
Value rowsFrom(Value cache, Value first, Value count) {
  const Value rows = unsqueeze(first, {1}) + iota(cache.builder(), count);
  const Value indices = unsqueeze(minimum(rows, dimOf(cache, 2) - 1), {2});
  const Value picked =
      emit("GatherND", {transpose(cache, {0, 2, 1, 3}), indices}, {{"batch_dims", 1}});
  return transpose(picked, {0, 2, 1, 3});
}

/// The result of attention. Each sequence has its first query at `start` among the keys, and its
/// last key at `last`.
Value attendToCache(Expansion& call, Heads heads, Value start, Value last) {
  checkHeads(call, heads.query, heads.key, heads.value);
  const Value capacity = dimOf(heads.key, 2);
  const Value bias = call[kBias] ? padTo(call[kBias], -1, capacity, 0) : Value();
  if (bias) {
    call.expectBroadcastsTo(bias.shape(), {heads.query.dim(0), heads.query.dim(1),
                                           heads.query.dim(2), heads.key.dim(2)});
  }
  const int64_t window = call.attributes.integer("local_window_size");
  const bool causal = call.attributes.flag("causal");
  const bool hasSink = call[kSink] || call.attributes.integer("smooth_softmax") == 1;
  if (causal && !hasSink) {
    const Attributes attributes =
        scoreAttributes(call)
            .set("undefined_rows", static_cast<int64_t>(UndefinedRows::ZeroIfAllHidden))
            .set("window", window);
    return mergeHeads(
        fusedAttention({heads.query, heads.key, heads.value, bias, start}, attributes));
  }
  const Value zero = call.builder.scalar(call.dtype(), 0);
  // Without causality, every query sees what one query at the last key would.
  const Value count = causal ? dimOf(heads.query, 2) : call.builder.ints({1});
  Value mask = causalBias(bias ? bias : zero, causal ? start : last, count, capacity, window);
  if (hasSink) {
    const Value sink = call[kSink] ? reshape(call[kSink], {dimOf(heads.query, 1), 1, 1}) : zero;
    mask = addSink(heads, mask, sink);
  }
  return attend(call, heads, mask);
}

void refuseOptions(const Expansion& call) {
  const Attributes& attributes = call.attributes;
  refuseIf(attributes.flag("qk_output") || call.outputCount() > 3, "the result output_qk");
  refuseIf(
      attributes.string("k_quant_type") != "NONE" || attributes.string("v_quant_type") != "NONE" ||
          attributes.flag("kv_cache_bit_width") || call.has(kKeyScale) || call.has(kValueScale),
      "a quantised cache");
  refuseIf(!attributes.flag("causal") && attributes.integer("local_window_size") >= 0,
           "local_window_size with causal=0");
  if (!attributes.flag("sliding_window_cache")) return;
  refuseIf(call.has(kBias), "attention_bias with sliding_window_cache");
  if (!call.has(kPastKey)) fail(ErrorCode::InvalidArgument, "sliding_window_cache needs a past");
}

Values attention(Expansion& call) {
  refuseOptions(call);
  call.expectRank(kQuery, 3);
  Heads parts = projections(call);
  const Value total = reshape(cast(call[kTotal], DType::Int64), {1});
  // A prompt that is padded at its end has fewer tokens than the node is given, and no past.
  const Value last = reshape(cast(call[kLastPositions], DType::Int64), {dimOf(parts.query, 0)});
  const auto startOf = [&](Value part) { return maximum(last + 1 - dimOf(part, 1), 0); };
  const Value start = startOf(parts.query);
  const Value keyStart = hasAllTokens(call, parts.key) ? start : startOf(parts.key);
  if (call[kQueryNorm] || call[kKeyNorm]) normalizeProjections(call, parts);
  if (call.attributes.flag("do_rotary")) rotateProjections(call, parts, start, total);

  // The fresh keys and values go to the rows from `row` on, in caches of at least `length` rows.
  const auto joinedHeads = [&](Value row, Value length) -> Heads {
    const auto joined = [&](Value past, Value part) {
      const Value fresh = splitHeads(call, part, call.count("kv_num_heads"));
      if (!past) return padTo(fresh, 2, length, 0);
      for (const int64_t axis : {0, 1, 3}) {
        call.expectEqual(past.dim(axis), fresh.dim(axis),
                         "the sizes of the past and of what joins it");
      }
      return appendToCache({past, fresh, row, length});
    };
    const Value key = joined(call[kPastKey], parts.key);
    const Value value = joined(call[kPastValue], parts.value);
    return {splitHeads(call, parts.query, call.count("num_heads")), key, value};
  };
  if (!call.attributes.flag("sliding_window_cache")) {
    // The cache is either exactly as long as its tokens, or a buffer with room to spare.
    const Heads heads = joinedHeads(keyStart, total);
    return {attendToCache(call, heads, start, last), heads.key, heads.value};
  }

  // A sliding cache keeps its length. The queries read a longer copy, which has dropped nothing
  // yet.
  const Value capacity = dimOf(call[kPastKey], 2);
  const Value dropped = droppedTokens(call, keyStart);
  const Heads heads = joinedHeads(keyStart - dropped, capacity + dimOf(parts.key, 1));
  const Value firstKept = droppedTokens(call, last + 1) - dropped;
  return {attendToCache(call, heads, start - dropped, last - dropped),
          rowsFrom(heads.key, firstKept, capacity), rowsFrom(heads.value, firstKept, capacity)};
}

}  // namespace group_query
}  // namespace

void addContribGroupQueryOps(OpRegistry& registry) {
  registry.add({.name = "com.microsoft.GroupQueryAttention",
                .signature =
                    "query:F, key?:F, value?:F, past_key?:F, past_value?:F, "
                    "seqlens_k:int32, total_sequence_length:int32, cos_cache?:F, "
                    "sin_cache?:F, position_ids?:int64, attention_bias?:F, head_sink?:F, "
                    "k_scale?:float32, v_scale?:float32, q_norm_weight?:F, k_norm_weight?:F -> "
                    "output:F, present_key?:F, present_value?:F, output_qk?:F",
                .attributes = "causal:int=1, do_rotary:int=0, k_quant_type:string=NONE, "
                              "kv_cache_bit_width:int=0, kv_num_heads:int, "
                              "local_window_size:int=-1, num_heads:int, "
                              "qk_norm_epsilon:float=1e-6, qk_output:int=0, "
                              "rotary_interleaved:int=0, scale:float=0, "
                              "sliding_window_cache:int=0, smooth_softmax:int=-1, "
                              "softcap:float=0, v_quant_type:string=NONE",
                .expand = group_query::attention});
}

}  // namespace heddle::ops
