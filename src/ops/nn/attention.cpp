// Scaled dot-product attention.

#include "ops/nn/attention.h"

#include "ops/families.h"
#include "ops/nn/fused_attention.h"

namespace heddle::ops {
namespace {

enum AttentionInput : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyCounts };

/// Query, key or value as [batch, heads, length, size].
Value headsOf(Expansion& call, AttentionInput input, std::string_view attribute) {
  call.expectRank(input, call.rank(kQuery));
  if (call.rank(input) == 3) return splitHeads(call, call[input], call.count(attribute));
  if (call.attributes.has(attribute)) {
    call.expectEqual(call.dim(input, 1), call.attributes.integer(attribute),
                     "the numbers of heads");
  }
  return call[input];
}

/// What the mask and padding add to the scores; omitted if there is neither.
Value biasOf(Expansion& call, Value query, Value key) {
  Builder& builder = call.builder;
  const DType dtype = query.dtype();
  const Value keyCount = dimOf(key, 2);
  Value bias;
  const auto showOnly = [&](Value visible) {
    bias = where(visible, bias ? bias : builder.scalar(dtype, 0), kHidden);
  };
  if (const Value mask = call[kMask]) {
    call.expectRank(kMask, 1, 4);
    call.expectAtLeast(key.dim(2), mask.dim(-1), "the number of keys, for this mask,");
    if (mask.dtype() == DType::Bool) {
      showOnly(mask);
    } else {
      bias = cast(mask, dtype);
    }
    bias = padTo(bias, -1, keyCount, kHidden);
    call.expectBroadcastsTo(bias.shape(), {query.dim(0), query.dim(1), query.dim(2), key.dim(2)});
  }
  if (call[kKeyCounts]) {
    showOnly(less(iota(builder, keyCount), reshape(call[kKeyCounts], {dimOf(query, 0), 1, 1, 1})));
  }
  return bias;
}

Values attention(Expansion& call) {
  const Attributes& attributes = call.attributes;
  call.expectRank(kQuery, 3, 4);
  if (call.has(kPastKey) != call.has(kPastValue)) {
    fail(ErrorCode::InvalidArgument, "past_key and past_value must be given together");
  }
  const int64_t mode = attributes.integer("qk_matmul_output_mode");
  if (mode < 0 || mode > 3) {
    fail(ErrorCode::InvalidArgument, "qk_matmul_output_mode is ", mode, ", not 0, 1, 2 or 3");
  }
  const Value query = headsOf(call, kQuery, "q_num_heads");
  Value key = headsOf(call, kKey, "kv_num_heads");
  Value value = headsOf(call, kValue, "kv_num_heads");
  if (call[kPastKey]) {
    key = concat({call[kPastKey], key}, 2);
    value = concat({call[kPastValue], value}, 2);
  }
  checkHeads(call, query, key, value);

  Value start;
  if (attributes.flag("is_causal")) {
    start = call[kPastKey] ? dimOf(call[kPastKey], 2) : call.builder.ints({0});
  }
  const Values operands = {query, key, cast(value, query.dtype()), biasOf(call, query, key), start};
  // A query that sees no key, as padding may, gives zeros. NaN would spread in the next layer.
  const Attributes settings =
      attributes.select({"scale", "softcap"})
          .set("undefined_rows", static_cast<int64_t>(UndefinedRows::ZeroIfAllHidden))
          .set("window", -1);
  const bool wide = attributes.has("softmax_precision") &&
                    attributes.dtype("softmax_precision") == DType::Float64;
  const bool showsScores = call.outputCount() > 3;
  const Values stages =
      wide || showsScores
          ? spellOutAttention(operands, settings, wide ? DType::Float64 : query.dtype())
          : Values{fusedAttention(operands, settings)};

  // This refuses operands that only broadcasting has made fit.
  const Value output = reshape(stages[0], {shapeOf(query, 0, 3), dimOf(value, 3)});
  return {call.rank(kQuery) == 3 ? mergeHeads(output) : output, key, value,
          showsScores ? stages[static_cast<size_t>(mode) + 1] : Value()};
}

}  // namespace

void checkHeads(OpCall& call, Value query, Value key, Value value) {
  call.expectEqual(query.dim(0), key.dim(0), "the batch sizes of queries and keys");
  call.expectEqual(key.dim(0), value.dim(0), "the batch sizes of keys and values");
  call.expectEqual(key.dim(1), value.dim(1), "the numbers of key and value heads");
  call.expectEqual(key.dim(2), value.dim(2), "the numbers of keys and values");
  call.expectEqual(query.dim(3), key.dim(3), "the head sizes of queries and keys");
  call.expectAtLeast(key.dim(1), 1, "the number of key heads");
  call.expectEqual(floorDiv(query.dim(1), key.dim(1)) * key.dim(1), query.dim(1),
                   "the query heads in whole groups and all query heads");
}

Value unpackHeads(OpCall& call, Value x, int64_t heads) {
  if (x.rank() != 3) {
    fail(ErrorCode::ShapeMismatch, "packed heads must have rank 3, not ", x.rank());
  }
  call.expectEqual(floorDiv(x.dim(2), heads) * heads, x.dim(2),
                   "the size of whole heads and the hidden size");
  return reshape(x, {shapeOf(x, 0, 2), heads, dimOf(x, 2) / heads});
}

Value splitHeads(OpCall& call, Value x, int64_t heads) {
  return transpose(unpackHeads(call, x, heads), {0, 2, 1, 3});
}

Value mergeHeads(Value x) {
  return reshape(transpose(x, {0, 2, 1, 3}), {dimOf(x, 0), dimOf(x, 2), dimOf(x, 1) * dimOf(x, 3)});
}

Value defaultScale(Value x) { return 1 / sqrt(cast(dimOf(x, -1), x.dtype())); }

Value padTo(Value x, int64_t axis, Value length, double value) {
  const auto& wanted = length.info().contents;
  if (wanted && wanted->front() == x.dim(axis)) return x;
  Extents shape;
  for (size_t i = 0; i < x.rank(); ++i) shape.emplace_back(dimOf(x, static_cast<int64_t>(i)));
  shape[normalizeAxis(axis, x.rank())] = length - dimOf(x, axis);
  return concat({x, full(x.builder(), shape, x.dtype(), value)}, axis);
}

Value causalBias(Value bias, Value starts, Value queryCount, Value keyCount, int64_t window) {
  Builder& builder = bias.builder();
  const Value positions = unsqueeze(iota(builder, queryCount), {1}) + unsqueeze(starts, {1, 2, 3});
  const Value distances = iota(builder, keyCount) - positions;
  bias = where(less(distances, 1), bias, kHidden);
  return window < 0 ? bias : where(greater(distances, builder.integer(-window)), bias, kHidden);
}

void addAttentionOps(OpRegistry& registry) {
  registry.add({.name = "Attention",
                .since = 23,
                .signature = "Q:F, K:F, V:F2, attn_mask?:T, past_key?:F, past_value?:F2, "
                             "nonpad_kv_seqlen?:int64 -> "
                             "Y:F, present_key?:F, present_value?:F2, qk_matmul_output?:F",
                .attributes = "is_causal:int=0, kv_num_heads?:int, q_num_heads?:int, "
                              "qk_matmul_output_mode:int=0, scale?:float, softcap:float=0, "
                              "softmax_precision?:int",
                .expand = attention});
}

}  // namespace heddle::ops
