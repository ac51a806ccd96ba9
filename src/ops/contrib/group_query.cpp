// GroupQueryAttention, a decoder's whole attention step: norms and rotary embedding of the
// projections, the key/value cache, and attention itself. SparseAttention is the same with a mask.

#include "ops/contrib/cache_format.h"
#include "ops/contrib/contrib.h"
#include "ops/families.h"
#include "ops/nn/attention.h"
#include "ops/nn/fused_attention.h"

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
  kKeyNorm,
  kQueryCounts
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
  const auto normalized = [&](Value x, std::string_view heads, Input weight,
                              std::string_view epsilon) {
    const Value y =
        emit("RMSNormalization", {unpackHeads(call, x, call.count(heads)), call[weight]},
             {{"epsilon",
               call.attributes.real(call.attributes.has(epsilon) ? epsilon : "qk_norm_epsilon")}});
    return reshape(y, {shapeOf(x)});
  };
  parts.query = normalized(parts.query, "num_heads", kQueryNorm, "q_norm_epsilon");
  parts.key = normalized(parts.key, "kv_num_heads", kKeyNorm, "k_norm_epsilon");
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

/// The length of a sliding cache. One that starts empty, as a session's state does, gets the least.
Value slidingCapacity(const Expansion& call) {
  return maximum(dimOf(call[kPastKey], 2), call.count("local_window_size"));
}

/// How many of a sequence's first `tokens` a sliding cache has dropped. Each time that it
/// overflows, it drops all but the rows that the next token's window needs.
Value droppedTokens(Expansion& call, Value tokens) {
  const Value capacity = slidingCapacity(call);
  const Value atOnce = capacity - (call.count("local_window_size") - 1);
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

/// The result of attention, and any scores. Each sequence has its first query at `start` among the
/// keys, and its last key at `last`.
std::pair<Value, Value> attendToCache(Expansion& call, Heads heads, Value bias, Value start,
                                      Value last) {
  checkHeads(call, heads.query, heads.key, heads.value);
  const Value capacity = dimOf(heads.key, 2);
  if (bias) bias = padTo(bias, -1, capacity, 0);
  if (bias) {
    call.expectBroadcastsTo(bias.shape(), {heads.query.dim(0), heads.query.dim(1),
                                           heads.query.dim(2), heads.key.dim(2)});
  }
  const int64_t window = call.attributes.integer("local_window_size");
  const bool causal = call.attributes.flag("causal");
  const bool hasSink = call[kSink] || call.attributes.integer("smooth_softmax") == 1;
  const bool showsScores = call.outputCount() > 3;
  if (causal && !hasSink && !showsScores) {
    const Attributes attributes =
        scoreAttributes(call)
            .set("undefined_rows", static_cast<int64_t>(UndefinedRows::ZeroIfAllHidden))
            .set("window", window);
    return {
        mergeHeads(fusedAttention({heads.query, heads.key, heads.value, bias, start}, attributes)),
        {}};
  }
  const Value zero = call.builder.scalar(call.dtype(), 0);
  // Without causality, every query sees what one query at the last key would.
  const Value count = causal ? dimOf(heads.query, 2) : call.builder.ints({1});
  Value mask = causalBias(bias ? bias : zero, causal ? start : last, count, capacity, window);
  if (hasSink) {
    const Value sink = call[kSink] ? reshape(call[kSink], {dimOf(heads.query, 1), 1, 1}) : zero;
    mask = addSink(heads, mask, sink);
  }
  if (!showsScores) return attend(call, heads, mask, Scores::None);
  const Scores shown = call.attributes.integer("qk_output") == 1 ? Scores::Biased : Scores::Weights;
  const auto [output, scores] = attend(call, heads, mask, shown);
  // A hidden key has a score of zero.
  const Value total = reshape(cast(call[kTotal], DType::Int64), {1});
  return {output, slice(where(equal(scores, kHidden), 0, scores), 3, 0, total)};
}

void checkOptions(const Expansion& call) {
  const Attributes& attributes = call.attributes;
  refuseIf(call.has(kQueryCounts), "query_seqlens");
  refuseIf(!attributes.flag("causal") && attributes.integer("local_window_size") >= 0,
           "local_window_size with causal=0");
  if (!attributes.flag("sliding_window_cache")) return;
  refuseIf(call.outputCount() > 3, "output_qk with sliding_window_cache");
  if (!call.has(kPastKey)) fail(ErrorCode::InvalidArgument, "sliding_window_cache needs a past");
}

Values attention(Expansion& call) {
  checkOptions(call);
  call.expectRank(kQuery, 3);
  Heads parts = projections(call);
  const Value total = reshape(cast(call[kTotal], DType::Int64), {1});
  const Value last = reshape(cast(call[kLastPositions], DType::Int64), {dimOf(parts.query, 0)});
  const auto startOf = [&](Value part) { return tokenStarts(last, dimOf(part, 1), total); };
  const Value start = startOf(parts.query);
  const Value keyStart = hasAllTokens(call, parts.key) ? start : startOf(parts.key);
  if (call[kQueryNorm] || call[kKeyNorm]) normalizeProjections(call, parts);
  if (call.attributes.flag("do_rotary")) rotateProjections(call, parts, start, total);

  const CacheFormat keys(call, call[kPastKey], call[kKeyScale], "k_quant_type");
  const CacheFormat values(call, call[kPastValue], call[kValueScale], "v_quant_type");

  // The fresh keys and values go to the rows from `row` on, in caches of at least `length` rows.
  const auto joinedHeads = [&](Value row, Value length) -> Heads {
    const auto joined = [&](const CacheFormat& format, Value past, Value part) {
      const Value fresh = format.quantized(splitHeads(call, part, call.count("kv_num_heads")));
      if (!past) return padTo(fresh, 2, length, 0);
      past = format.unpacked(past);
      for (const int64_t axis : {0, 1, 3}) {
        call.expectEqual(past.dim(axis), fresh.dim(axis),
                         "the sizes of the past and of what joins it");
      }
      return appendToCache({past, fresh, row, length});
    };
    const Value key = joined(keys, call[kPastKey], parts.key);
    const Value value = joined(values, call[kPastValue], parts.value);
    return {splitHeads(call, parts.query, call.count("num_heads")), key, value};
  };
  const auto dequantized = [&](const Heads& heads) -> Heads {
    return {heads.query, keys.dequantized(heads.key), values.dequantized(heads.value)};
  };
  if (!call.attributes.flag("sliding_window_cache")) {
    // The cache is either exactly as long as its tokens, or a buffer with room to spare.
    const Heads heads = joinedHeads(keyStart, total);
    const auto [output, scores] = attendToCache(call, dequantized(heads), call[kBias], start, last);
    return {output, keys.packed(heads.key), values.packed(heads.value), scores};
  }

  // A sliding cache keeps its length. The queries read a longer copy, which has dropped nothing
  // yet.
  const Value capacity = slidingCapacity(call);
  const Value dropped = droppedTokens(call, keyStart);
  const Heads heads = joinedHeads(keyStart - dropped, capacity + dimOf(parts.key, 1));
  const Value firstKept = droppedTokens(call, last + 1) - dropped;
  Value bias = call[kBias];
  if (bias) {
    // Its columns count from the first token, dropped or not.
    const Value columns = transpose(expand(bias, {dimOf(last, 0), 1, 1, 1}), {0, 1, 3, 2});
    bias = transpose(rowsFrom(columns, dropped, dimOf(heads.key, 2)), {0, 1, 3, 2});
  }
  return {attendToCache(call, dequantized(heads), bias, start - dropped, last - dropped).first,
          keys.packed(rowsFrom(heads.key, firstKept, capacity)),
          values.packed(rowsFrom(heads.value, firstKept, capacity))};
}

}  // namespace group_query

namespace sparse {

enum Input : uint8_t { kRowStarts = 5, kColumns, kTotal, kLengths, kCosines, kSines };

/// A bias [batch, layouts, queries, blocks] that hides the blocks of keys that a query's row of the
/// layout does not list. Each layout is a matrix of blocks in compressed sparse rows. `rows` has
/// the row of each query.
Value blockBias(Expansion& call, Value rows, Value blocks) {
  const Value columns = cast(call[kColumns], DType::Int64);
  const auto startOf = [&](Value row) {
    return unsqueeze(gather(cast(call[kRowStarts], DType::Int64), row, 1), {3});
  };
  const Value entries = startOf(rows) + iota(call.builder, blocks);
  const Value inRange = minimum(entries, dimOf(columns, 1) - 1);
  const Value listed = emit("GatherND", {columns, unsqueeze(inRange, {4})}, {{"batch_dims", 1}});
  // The entries past a row's end go to a spare block.
  const Value shown = where(less(entries, startOf(rows + 1)), minimum(listed, blocks), blocks);
  const Value hidden =
      full(call.builder, {shapeOf(shown, 0, 3), blocks + 1}, call.dtype(), kHidden);
  const Value zeros = full(call.builder, {shapeOf(shown)}, call.dtype(), 0);
  return transpose(emit("ScatterElements", {hidden, shown, zeros}, {{"axis", 3}}), {1, 0, 2, 3});
}

Values attention(Expansion& call) {
  call.expectRank(kRowStarts, 2);
  call.expectRank(kColumns, 2);
  call.expectRank(kLengths, 1);
  const int64_t blockSize = call.count("sparse_block_size");
  const Value total = reshape(cast(call[kTotal], DType::Int64), {1});
  const Value count = dimOf(call[0], 1);
  const Value start = maximum(cast(call[kLengths], DType::Int64) - count, 0);
  const Value positions = unsqueeze(start, {1}) + iota(call.builder, count);
  const Value ofLayouts = blockBias(call, positions / blockSize, total / blockSize + 1);
  // The heads take the layouts in turn.
  const Value layouts =
      binary("Mod", iota(call.builder, call.count("num_heads")), dimOf(call[kColumns], 0));
  const Value bias =
      gather(gather(ofLayouts, layouts, 1), iota(call.builder, total) / blockSize, 3);
  return call.builder.multiOp("com.microsoft.GroupQueryAttention",
                              {call[0],
                               call[1],
                               call[2],
                               call[3],
                               call[4],
                               call[kLengths] - 1,
                               call[kTotal],
                               call[kCosines],
                               call[kSines],
                               {},
                               bias},
                              Attributes(call.attributes).erase("sparse_block_size"), 3);
}

}  // namespace sparse
}  // namespace

void addContribGroupQueryOps(OpRegistry& registry) {
  registry.add({.name = "com.microsoft.GroupQueryAttention",
                .signature = "query:F, key?:F, value?:F, past_key?:N, past_value?:N, "
                             "seqlens_k:int32, total_sequence_length:int32, cos_cache?:F, "
                             "sin_cache?:F, position_ids?:int64, attention_bias?:F, head_sink?:F, "
                             "k_scale?:float32, v_scale?:float32, q_norm_weight?:F, "
                             "k_norm_weight?:F, query_seqlens?:int32 -> "
                             "output:F, present_key?:N|F, present_value?:N|F, output_qk?:F",
                .attributes = "causal:int=1, do_rotary:int=0, k_norm_epsilon?:float, "
                              "k_quant_type:NONE|PER_TENSOR|PER_CHANNEL=NONE, "
                              "kv_cache_bit_width:int=0, kv_num_heads:int, "
                              "local_window_size:int=-1, num_heads:int, "
                              "q_norm_epsilon?:float, qk_norm_epsilon:float=1e-6, qk_output:int=0, "
                              "rotary_interleaved:int=0, scale:float=0, "
                              "sliding_window_cache:int=0, smooth_softmax:int=-1, "
                              "softcap:float=0, v_quant_type:NONE|PER_TENSOR|PER_CHANNEL=NONE",
                .expand = group_query::attention});
  registry.add({.name = "com.microsoft.SparseAttention",
                .signature = "query:F, key?:F, value?:F, past_key:F, past_value:F, "
                             "block_row_indices:int32, block_col_indices:int32, "
                             "total_sequence_length:int32, key_total_sequence_lengths:int32, "
                             "cos_cache?:F, sin_cache?:F -> "
                             "output:F, present_key:F, present_value:F",
                .attributes = "do_rotary:int=0, kv_num_heads:int, num_heads:int, "
                              "rotary_interleaved:int=0, scale:float=0, sparse_block_size:int",
                .expand = sparse::attention});
}

}  // namespace heddle::ops
