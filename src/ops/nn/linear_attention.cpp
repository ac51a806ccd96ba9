// The layers of models that carry a state of fixed size in place of a key/value cache.

#include "ops/control/control_flow.h"
#include "ops/families.h"
#include "ops/nn/attention.h"

namespace heddle::ops {
namespace {

enum LinearInput : uint8_t { kQueries, kKeys, kValues, kState, kDecay, kBeta };

void expectOperandsOfRule(const Expansion& call) {
  const std::string& rule = call.attributes.string("update_rule");
  const auto expect = [&](LinearInput input, const char* name, bool needed) {
    if (call.has(input) == needed) return;
    fail(ErrorCode::InvalidArgument, "update_rule ", rule, needed ? " needs " : " takes no ", name);
  };
  expect(kDecay, "decay", rule.starts_with("gated"));
  expect(kBeta, "beta", rule.ends_with("delta"));
}

/// Each key head has a state [key size, value size]. A token decays it, adds its key times its
/// value (under a delta rule, times what the state does not yet recall), and reads it.
Values linearAttention(Expansion& call) {
  expectOperandsOfRule(call);
  const int64_t queryHeads = call.count("q_num_heads");
  const int64_t heads = call.count("kv_num_heads");
  if (queryHeads % heads != 0) {
    fail(ErrorCode::InvalidArgument, "q_num_heads is ", queryHeads,
         ", not a multiple of kv_num_heads, ", heads);
  }
  const Value query = unpackHeads(call, call[kQueries], queryHeads);
  const Value tokens = shapeOf(query, 0, 2);
  const Value keySize = dimOf(query, 3);
  const Value valueSize = dimOf(unpackHeads(call, call[kValues], heads), 3);
  const double scale = call.attributes.real("scale");

  // A token's items are matrices for each batch and key head.
  Values sequences = {reshape(scale == 0 ? query * defaultScale(query) : query * scale,
                              {tokens, heads, queryHeads / heads, keySize}),
                      reshape(call[kKeys], {tokens, heads, 1, keySize}),
                      reshape(call[kValues], {tokens, heads, 1, valueSize})};
  if (call[kDecay]) {
    const Value perHead = dimOf(unpackHeads(call, call[kDecay], heads), 3);
    sequences.push_back(reshape(exp(call[kDecay]), {tokens, heads, perHead, 1}));
  }
  if (call[kBeta]) {
    call.expectRank(kBeta, 3);
    sequences.push_back(reshape(call[kBeta], {tokens, dimOf(call[kBeta], 2), 1, 1}));
  }
  const Extents shape = {dimOf(query, 0), heads, keySize, valueSize};
  const Value initial = call[kState] ? reshape(cast(call[kState], call.dtype()), shape)
                                     : full(call.builder, shape, call.dtype(), 0);

  const auto step = [&](const Values& items) -> Values {
    const Value key = items[2];
    Value state = call[kDecay] ? items[0] * items[4] : items[0];
    const Value update = call[kBeta] ? items.back() * (items[3] - matmul(key, state)) : items[3];
    state = state + transpose(key, {0, 1, 3, 2}) * update;
    return {state, matmul(items[1], state)};
  };
  const Values results =
      makeScan({initial}, sequences, step,
               {{"scan_input_axes", Ints(sequences.size(), 1)}, {"scan_output_axes", Ints{1}}});
  return {reshape(results[1], {tokens, valueSize * queryHeads}),
          cast(reshape(results[0], shape), call.dtype(call[kState] ? kState : kQueries))};
}

Values causalConvWithState(Expansion& call) {
  call.expectRank(0, 3);
  call.expectRank(1, 3);
  const Value x = call[0];
  const Extents shape = {shapeOf(x, 0, 2), dimOf(call[1], 2) - 1};
  const Value past = call[3] ? reshape(call[3], shape) : full(call.builder, shape, x.dtype(), 0);
  const Value joined = concat({past, x}, 2);
  // Conv needs one whole window, which an input of no length would not give it.
  const Value padded = x.dim(2).lowerBound() > 0
                           ? joined
                           : padTo(joined, 2, maximum(dimOf(joined, 2), dimOf(call[1], 2)), 0);
  const Value convolved =
      emit("Conv", {padded, call[1], call[2]}, {{"group", OpCall::fixed(call.dim(1, 0))}});
  const Value y = reshape(slice(convolved, 2, 0, dimOf(x, 2)), {shapeOf(x)});
  return {call.attributes.string("activation") == "none" ? y : y * sigmoid(y),
          slice(joined, 2, dimOf(x, 2), dimOf(joined, 2))};
}

}  // namespace

void addLinearAttentionOps(OpRegistry& registry) {
  registry.add({.name = "LinearAttention",
                .since = 27,
                .signature = "query:F, key:F, value:F, past_state?:F2, decay?:F, beta?:F -> "
                             "output:F, present_state:F2",
                .attributes =
                    "chunk_size:int=64, kv_num_heads:int, q_num_heads:int, scale:float=0, "
                    "update_rule:linear|gated|delta|gated_delta=gated_delta",
                .expand = linearAttention});
  registry.add(
      {.name = "CausalConvWithState",
       .since = 27,
       .signature = "input:F, weight:F, bias?:F, past_state?:F -> output:F, present_state:F",
       .attributes = "activation:none|silu|swish=none",
       .expand = causalConvWithState});
}

}  // namespace heddle::ops
