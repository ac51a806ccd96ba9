// The two operators of a gated delta layer that take packed sequences: the tokens of several
// sequences along one axis, with a vector of the bounds between them.

#include "ops/contrib/contrib.h"
#include "ops/families.h"
#include "ops/nn/attention.h"

namespace heddle::ops {
namespace {
namespace gated_delta {

/// Where the sequences lie among so many `tokens`.
struct Packing {
  Packing(Value givenBounds, Value tokens) {
    const Value bounds = reshape(cast(givenBounds, DType::Int64), {dimOf(givenBounds, 0), 1});
    starts = slice(bounds, 0, 0, -1);
    const Value ends = slice(bounds, 0, 1, dimOf(bounds, 0));
    lengths = ends - starts;
    const Value token = iota(bounds.builder(), tokens);
    sequence = reduce("ReduceSum", cast(less(ends - 1, token), DType::Int64), {0}, false);
    position = unsqueeze(token, {1}) - gather(starts, sequence, 0);
  }

  /// Each is [sequences, 1].
  Value starts;
  Value lengths;
  /// For each token, its sequence as a vector, and its position in that as a column.
  Value sequence;
  Value position;
};

Values packedCausalConv(Expansion& call) {
  enum : uint8_t { kInput, kWeights, kBounds, kBias, kState };
  refuseOptions(call, {"state_update_capacity"});
  call.expectRank(kInput, 2);
  call.expectRank(kWeights, 3);
  const Packing packing(call[kBounds], dimOf(call[kInput], 0));
  const int64_t dilation = call.count("dilation");
  const Value channels = dimOf(call[kInput], 1);
  const Value taps = dimOf(call[kWeights], 2);
  const Value history = (taps - 1) * dilation;
  const Value batch = dimOf(packing.starts, 0);
  const Value past = transpose(reshape(call[kState], {batch, channels, history}), {0, 2, 1});
  const Value rows = concat({reshape(past, {batch * history, channels}), call[kInput]}, 0);
  // Positions count from the start of a sequence's state, which its tokens follow.
  const auto rowsAt = [&](Value sequence, Value position) {
    const Value inPast = unsqueeze(sequence, {1}) * history;
    const Value inInput = gather(packing.starts, sequence, 0) + (batch - 1) * history;
    const Value indices = where(less(position, history), inPast, inInput) + position;
    return transpose(gather(rows, indices, 0), {0, 2, 1});
  };
  const Value windows =
      rowsAt(packing.sequence, packing.position + iota(call.builder, taps) * dilation);
  Value y = reduce("ReduceSum", windows * reshape(call[kWeights], {channels, taps}), {2}, false);
  if (call[kBias]) y = y + call[kBias];
  return {call.attributes.string("activation") == "none" ? y : y * sigmoid(y),
          rowsAt(iota(call.builder, batch), packing.lengths + iota(call.builder, history))};
}

enum Input : uint8_t { kQuery, kKey, kValue, kBounds, kDecay, kBeta, kState, kLogRate, kDecayBias };

/// Each is [tokens, heads, size], or [batch, length, heads, size].
Heads headsOf(Expansion& call) {
  if (call.has(kKey) && call.has(kValue)) return {call[kQuery], call[kKey], call[kValue]};
  if (call.has(kKey) || call.has(kValue) || !call.has(kState)) {
    fail(ErrorCode::InvalidArgument, "either key and value, or else initial_state, must be given");
  }
  const Value state = call[kState];
  const Value keyWidth = (dimOf(call[kQuery], -1) - dimOf(state, 1) * dimOf(state, 2)) / 2;
  const Heads parts = splitProjections(call[kQuery], keyWidth, keyWidth);
  const auto split = [](Value x, Value size) {
    return reshape(x, {shapeOf(x, 0, -1), dimOf(x, -1) / size, size});
  };
  return {split(parts.query, dimOf(state, 3)), split(parts.key, dimOf(state, 3)),
          split(parts.value, dimOf(state, 2))};
}

/// The logarithm of the decay, with a last axis of one element or of a key's size.
Value logDecay(Expansion& call, size_t rank) {
  const Value x = call.rank(kDecay) < rank ? unsqueeze(call[kDecay], {-1}) : call[kDecay];
  const std::string& activation = call.attributes.string("gate_activation");
  if (activation == "none") return x;
  if (!call[kLogRate] || !call[kDecayBias]) {
    fail(ErrorCode::InvalidArgument, "gate_activation needs a_log and dt_bias");
  }
  const auto byHead = [&](Input input) {
    return reshape(cast(call[input], x.dtype()), {dimOf(x, -2), -1});
  };
  const Value rate = exp(byHead(kLogRate));
  const Value biased = x + byHead(kDecayBias);
  if (activation == "softplus" || activation == "qwen") return -rate * emit("Softplus", {biased});
  return sigmoid(rate * biased) * call.attributes.real("gate_lower_bound");
}

/// LinearAttention, with the gates' activations inside, and a state that is transposed.
Values gatedDeltaNet(Expansion& call) {
  refuseOptions(call, {"state_update_capacity"});
  if (call[kState]) call.expectRank(kState, 4);
  const Heads heads = headsOf(call);
  const size_t rank = heads.value.rank();
  if (rank != 3 && (rank != 4 || call[kBounds])) {
    fail(ErrorCode::ShapeMismatch, "the values must have rank 3, or 4 without cu_seqlens");
  }
  if (rank == 3 && !call[kBounds] && !call[kState]) {
    fail(ErrorCode::InvalidArgument, "packed tokens need cu_seqlens or initial_state");
  }
  const Value tokens =
      rank == 3 ? dimOf(heads.value, 0) : dimOf(heads.value, 0) * dimOf(heads.value, 1);
  const Value batch = call[kBounds] ? dimOf(call[kBounds], 0) - 1
                                    : dimOf(rank == 3 ? call[kState] : heads.value, 0);
  Value length = rank == 3 ? tokens / batch : dimOf(heads.value, 1);

  // Sequences of several lengths are padded with rows of zeros, which leave a state as it is.
  Value padded;
  Value unpadded;
  if (call[kBounds]) {
    const Packing packing(call[kBounds], tokens);
    const Value steps = iota(call.builder, reduce("ReduceMax", packing.lengths, {0, 1}, false));
    length = dimOf(steps, 0);
    padded = where(less(steps, packing.lengths), packing.starts + steps, tokens);
    unpadded = packing.sequence * length + squeeze(packing.position, {1});
  }
  const auto inBatch = [&](Value x) {
    const Value width = dimOf(x, -2) * dimOf(x, -1);
    x = cast(x, call.dtype());
    if (!padded) return reshape(x, {batch, length, width});
    return gather(padTo(reshape(x, {tokens, width}), 0, tokens + 1, 0), padded, 0);
  };
  const auto normalized = [&](Value x) {
    if (!call.attributes.flag("qk_l2_norm")) return inBatch(x);
    return inBatch(x / sqrt(reduce("ReduceSumSquare", x, {-1}, true) + 1e-12));
  };

  const auto transposed = [](Value state) { return transpose(state, {0, 1, 3, 2}); };
  Values operands = {normalized(heads.query), normalized(heads.key), inBatch(heads.value),
                     call[kState] ? transposed(call[kState]) : Value(),
                     call[kDecay] ? inBatch(logDecay(call, rank)) : Value()};
  if (const Value beta = call[kBeta]) {
    const bool isRaw = call.attributes.string("beta_activation") == "sigmoid";
    operands.push_back(inBatch(unsqueeze(isRaw ? sigmoid(beta) : beta, {-1})));
  }
  const Values results =
      call.builder.multiOp("com.microsoft.LinearAttention", operands,
                           call.attributes.select({"scale", "update_rule"})
                               .set("q_num_heads", OpCall::fixed(heads.query.dim(-2)))
                               .set("kv_num_heads", OpCall::fixed(heads.value.dim(-2))),
                           2);
  Value y = results[0];
  if (padded) y = gather(reshape(y, {batch * length, dimOf(y, 2)}), unpadded, 0);
  return {reshape(y, {shapeOf(heads.value)}), cast(transposed(results[1]), DType::Float32)};
}

}  // namespace gated_delta
}  // namespace

void addContribGatedDeltaOps(OpRegistry& registry) {
  // delta_offset and group_size bear only on operands that are not taken here.
  registry.add({.name = "com.microsoft.VarlenCausalConvWithState",
                .signature = "input:F, weight:F, cumulative_sequence_length:int32, bias?:F, "
                             "initial_state:F -> output:F, final_state:F",
                .attributes = "activation:none|silu|swish=none, delta_offset:int=0, "
                              "dilation:int=1, group_size:int=1, state_update_capacity:int=0",
                .expand = gated_delta::packedCausalConv});
  registry.add({.name = "com.microsoft.GatedDeltaNet",
                .signature = "query:F, key?:F, value?:F, cu_seqlens?:int32, decay?:F2, beta?:F2, "
                             "initial_state?:float32, a_log?:float32, dt_bias?:float32 -> "
                             "output:F, final_state?:float32",
                .attributes = "beta_activation:none|sigmoid=none, chunk_size:int=64, "
                              "gate_activation:none|softplus|qwen|sigmoid|kda=none, "
                              "gate_lower_bound:float=-5, qk_l2_norm:int=0, scale:float=0, "
                              "state_update_capacity:int=0, update_rule?:string",
                .expand = gated_delta::gatedDeltaNet});
}

}  // namespace heddle::ops
