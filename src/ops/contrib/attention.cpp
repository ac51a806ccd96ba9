// The attention operators of the com.microsoft domain that take a padding mask. Each arranges its
// operands, and leaves the rest to ONNX's Attention.

#include "ops/nn/attention.h"
#include "ops/contrib/contrib.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {

/// Which keys a padding mask shows, as bools [batch, 1, 1 or queries, keys]. A vector holds the end
/// of each sequence and then, optionally, the start of each. A longer vector goes on with
/// cumulative lengths, which say nothing new.
Value visibleKeys(Value mask, Value batch, Value keyCount) {
  refuseIf(mask.rank() < 1 || mask.rank() > 3, "a padding mask of this rank");
  if (mask.rank() > 1) {
    const Extent rows = mask.rank() == 3 ? Extent(dimOf(mask, 1)) : Extent(1);
    return greater(reshape(mask, {batch, 1, rows, keyCount}), 0);
  }
  const Value hasStarts = 1 - minimum(abs(dimOf(mask, 0) - batch * 2), 1);
  const Value given = reshape(slice(cast(mask, DType::Int64), 0, 0, (hasStarts + 1) * batch),
                              {hasStarts + 1, batch, 1, 1, 1});
  const Value bounds = padTo(given, 0, mask.builder().ints({2}), 0);
  const auto before = [&](int64_t row) {
    return less(iota(mask.builder(), keyCount), gather(bounds, mask.builder().integer(row), 0));
  };
  return emit("And", {before(0), emit("Not", {before(1)})});
}

/// The keys and values of earlier tokens. With a `length`, only so many rows are in use.
struct Past {
  Value key;
  Value value;
  Value length;
};

/// What Attention and MultiHeadAttention have in common. The past joins the keys and values.
std::pair<Value, Value> attendWithPadding(Expansion& call, Heads& present, const Past& past,
                                          Value mask, Value bias) {
  Builder& builder = call.builder;
  const Value zero = builder.scalar(present.query.dtype(), 0);
  Heads heads = present;
  const Value freshCount = dimOf(present.key, 2);
  if (past.key) {
    const Value used = past.length ? reshape(cast(past.length, DType::Int64), {1}) : Value();
    const auto join = [&](Value earlier, Value& seen, Value& kept) {
      kept = seen = concat({used ? slice(earlier, 2, 0, used) : earlier, seen}, 2);
      if (used) kept = concat({seen, slice(earlier, 2, dimOf(seen, 2), dimOf(earlier, 2))}, 2);
    };
    join(past.key, heads.key, present.key);
    join(past.value, heads.value, present.value);
  }
  const Value queryCount = dimOf(heads.query, 2);
  const Value keyCount = dimOf(heads.key, 2);
  if (bias) bias = reshape(bias, {shapeOf(bias, 0, 3), keyCount});
  if (mask) {
    const Value padding = where(visibleKeys(mask, dimOf(heads.query, 0), keyCount), zero,
                                call.attributes.real("mask_filter_value"));
    bias = bias ? bias + padding : padding;
  }
  if (call.attributes.flag("unidirectional")) {
    // A lone query sees every key, also where a cache is passed as the keys themselves.
    const Value lone = maximum(2 - queryCount, 0) * keyCount;
    const Value start = past.key ? keyCount - freshCount + lone : lone;
    bias = causalBias(bias ? bias : zero, start, queryCount, keyCount);
  }
  return attend(call, heads, bias, call.outputCount() > 3 ? Scores::Biased : Scores::None);
}

/// Attention and QAttention after their product. Operand `past` holds the keys and the values.
Values attendToProjections(Expansion& call, Value projected, Value mask, size_t past, Value bias) {
  refuseOptions(call, {"do_rotary", "past_present_share_buffer"});
  Builder& builder = call.builder;
  Value keySize = dimOf(projected, -1) / 3;
  if (const Ints sizes = call.attributes.intsOr("qkv_hidden_sizes", {}); !sizes.empty()) {
    if (sizes.size() != 3 || sizes[0] != sizes[1] || sizes[0] < 0 || sizes[2] < 0) {
      fail(ErrorCode::InvalidArgument, "qkv_hidden_sizes is ", sizes,
           ", not three sizes of which the first two are equal");
    }
    call.expectEqual(projected.dim(-1), Dim(sizes[0]) * 2 + sizes[2],
                     "the width of the weights and the sum of qkv_hidden_sizes");
    keySize = builder.ints({sizes[0]});
  }
  Heads heads = splitProjections(projected, keySize, keySize);
  for (Value* part : {&heads.query, &heads.key, &heads.value}) {
    *part = splitHeads(call, *part, call.count("num_heads"));
  }

  if (call[past]) call.expectEqual(call.dim(past, 0), 2, "the first dimension of past and 2");
  const auto cached = [&](int64_t half) {
    return call[past] ? gather(call[past], builder.integer(half), 0) : Value();
  };
  const Value output = attendWithPadding(call, heads, {cached(0), cached(1), {}}, mask, bias).first;
  if (call.outputCount() == 1) return {output};
  return {output, concat({unsqueeze(heads.key, {0}), unsqueeze(heads.value, {0})}, 0)};
}

Values packedAttention(Expansion& call) {
  enum : uint8_t { kInput, kWeights, kBias, kMask, kPast, kAttentionBias, kPastLength };
  refuseIf(call.has(kPastLength), "past_present_share_buffer");
  call.expectRank(kWeights, 2);
  Value projected = matmul(call[kInput], call[kWeights]);
  if (call[kBias]) projected = projected + reshape(call[kBias], {dimOf(call[kWeights], 1)});
  return attendToProjections(call, projected, call[kMask], kPast, call[kAttentionBias]);
}

Values quantizedAttention(Expansion& call) {
  enum : uint8_t {
    kInput,
    kWeights,
    kBias,
    kInputScale,
    kWeightScale,
    kMask,
    kInputZero,
    kWeightZero,
    kPast
  };
  call.expectRank(kWeights, 2);
  const Value projected = emit("com.microsoft.MatMulIntegerToFloat",
                               {call[kInput], call[kWeights], call[kInputScale], call[kWeightScale],
                                call[kInputZero], call[kWeightZero], call[kBias]});
  return attendToProjections(call, projected, call[kMask], kPast, {});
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
  refuseIf(call.has(kBeams), "cache_indirection");
  refuseIf(!call.has(kKey) || !call.has(kValue), "a packed query or key");
  if (call.has(kPastKey) != call.has(kPastValue)) {
    fail(ErrorCode::InvalidArgument, "past_key and past_value must be given together");
  }
  // Cross-attention may pass keys and values as its cache holds them: in heads, and biased already.
  const bool cached = call.rank(kKey) == 4;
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
  const Past past = {call[kPastKey], call[kPastValue], call[kPastLength]};
  const auto [output, scores] =
      attendWithPadding(call, heads, past, call[kMask], call[kAttentionBias]);
  return {output, heads.key, heads.value, scores};
}

}  // namespace

Attributes scoreAttributes(const Expansion& call) {
  Attributes attributes = call.attributes.select({"scale", "softcap"});
  if (attributes.real("scale") == 0) attributes.erase("scale");
  return attributes;
}

std::pair<Value, Value> attend(const Expansion& call, const Heads& heads, Value bias,
                               Scores shown) {
  Values results = call.builder.multiOp(
      "Attention", {heads.query, heads.key, heads.value, bias},
      scoreAttributes(call).set("qk_matmul_output_mode", static_cast<int64_t>(shown)),
      shown == Scores::None ? 1 : 4);
  results.resize(4);
  return {mergeHeads(results[0]), results[3]};
}

Heads splitProjections(Value packed, Value querySize, Value keySize) {
  const Value keyEnd = querySize + keySize;
  return {slice(packed, -1, 0, querySize), slice(packed, -1, querySize, keyEnd),
          slice(packed, -1, keyEnd, dimOf(packed, -1))};
}

void addContribAttentionOps(OpRegistry& registry) {
  registry.add({.name = "com.microsoft.Attention",
                .signature = "input:F, weights:F, bias?:F, mask_index?:int32, past?:F, "
                             "attention_bias?:F, past_sequence_length?:int32 -> "
                             "output:F, present?:F",
                .attributes = "do_rotary:int=0, mask_filter_value:float=-10000, num_heads:int, "
                              "past_present_share_buffer:int=0, qkv_hidden_sizes?:ints, "
                              "rotary_embedding_dim?:int, scale:float=0, unidirectional:int=0",
                .expand = packedAttention});
  registry.add({.name = "com.microsoft.QAttention",
                .signature = "input:I, weight:I2, bias:F, input_scale:F, weight_scale:F, "
                             "mask_index?:int32, input_zero_point?:I, weight_zero_point?:I2, "
                             "past?:F -> output:F, present?:F",
                .attributes = "do_rotary:int=0, mask_filter_value:float=-10000, num_heads:int, "
                              "past_present_share_buffer:int=0, scale:float=0, "
                              "unidirectional:int=0",
                .expand = quantizedAttention});
  registry.add({.name = "com.microsoft.MultiHeadAttention",
                .signature = "query:F, key?:F, value?:F, bias?:F, key_padding_mask?:int32, "
                             "attention_bias?:F, past_key?:F, past_value?:F, "
                             "past_sequence_length?:int32, cache_indirection?:int32 -> "
                             "output:F, present_key?:F, present_value?:F, qk?:F",
                .attributes = "mask_filter_value:float=-10000, num_heads:int, scale:float=0, "
                              "unidirectional:int=0",
                .expand = multiHeadAttention});
}

}  // namespace heddle::ops
