// The com.microsoft operators of layers with a state of fixed size, and the gates around them.

#include "ops/contrib/contrib.h"
#include "ops/families.h"
#include "ops/nn/attention.h"

namespace heddle::ops {
namespace {

/// `x` is [batch, length, heads * size]. Each head is repeated until there are `wanted` heads.
Value withRepeatedHeads(Value x, Value size, int64_t wanted) {
  const Value tokens = shapeOf(x, 0, 2);
  const Value heads = dimOf(x, 2) / size;
  const Value repeated = expand(reshape(x, {tokens, heads, 1, size}), {wanted / heads, size});
  return reshape(repeated, {tokens, size * wanted});
}

/// Unlike in ONNX's operator, several value heads may share a query head or a key head.
Values contribLinearAttention(Expansion& call) {
  refuseOptions(call, {"state_window"});
  Attributes attributes = Attributes(call.attributes).erase("state_window");
  const int64_t queryHeads = call.count("q_num_heads");
  const int64_t heads = call.count("kv_num_heads");
  const Value query = unpackHeads(call, call[0], queryHeads);
  Values operands = call.inputs();
  if (queryHeads < heads) {
    operands[0] = withRepeatedHeads(call[0], dimOf(query, 3), heads);
    attributes.set("q_num_heads", heads);
  }
  if (call.dim(1, 2) != query.dim(3) * heads) {
    operands[1] = withRepeatedHeads(call[1], dimOf(query, 3), heads);
  }
  return call.builder.multiOp("LinearAttention", operands, attributes, 2);
}

/// Weights [channels, 1, taps] with `dilation - 1` zeros between each two taps.
Value dilatedTaps(Value weights, int64_t dilation) {
  if (dilation == 1) return weights;
  const Value spaced = padTo(unsqueeze(weights, {3}), 3, weights.builder().ints({dilation}), 0);
  const Value length = dimOf(weights, 2) * dilation;
  return slice(reshape(spaced, {shapeOf(weights, 0, 2), length}), 2, 0, length - (dilation - 1));
}

Values contribCausalConv(Expansion& call) {
  refuseIf(call.attributes.integer("ndim") != 1, "an ndim other than 1");
  refuseIf(call.attributes.integer("state_channels_last") >= 0, "state_channels_last");
  refuseOptions(call, {"state_window", "state_length", "state_update_capacity", "input_channels",
                       "input_channel_offset"});
  call.expectRank(1, 3);
  const Value weights = dilatedTaps(call[1], call.count("dilation"));
  const auto convolved = [&](Value x, Value past) {
    return call.builder.multiOp("CausalConvWithState", {x, weights, call[2], past},
                                call.attributes.select({"activation"}), 2);
  };
  if (!call.attributes.flag("channels_last")) return convolved(call[0], call[3]);

  // The input and the state are [batch, length, ...], with the channels in all further axes.
  call.expectRank(0, 3, kMaxRank);
  const auto flattened = [&](Value x) {
    return x ? transpose(reshape(x, {shapeOf(x, 0, 2), dimOf(weights, 0)}), {0, 2, 1}) : x;
  };
  Values results = convolved(flattened(call[0]), flattened(call[3]));
  const Value channels = shapeOf(call[0], 2, static_cast<int64_t>(call.rank()));
  for (Value& y : results) {
    y = reshape(transpose(y, {0, 2, 1}), {dimOf(y, 0), dimOf(y, 2), channels});
  }
  return results;
}

Values linearAttentionGate(Expansion& call) {
  const Value biased = cast(call[0], call.dtype(1)) + call[1];
  const Value decay = cast(call[2] * emit("Softplus", {biased}), call.dtype());
  if (call.outputCount() == 1) return {decay};
  if (!call[3]) fail(ErrorCode::InvalidArgument, "the result beta needs the operand b");
  return {decay, sigmoid(call[3])};
}

/// Each run of as many elements as the scale has is normalised alone.
Values gatedRmsNorm(Expansion& call) {
  const Value x = call[0];
  call.expectRank(1, 1);
  call.expectAtLeast(call.dim(1, 0), 1, "the length of the scale");
  call.expectSameShape(call.shape(2), call.shape(), "the shapes of the gate and of X");
  const Value size = dimOf(call[1], 0);
  const Value groups = reshape(x, {shapeOf(x, 0, -1), dimOf(x, -1) / size, size});
  const Value y = emit("RMSNormalization", {groups, call[1]}, call.attributes.select({"epsilon"}));
  const Value gate = sigmoid(call[2]);
  const bool isSilu = call.attributes.string("activation") != "sigmoid";
  return {reshape(y, {shapeOf(x)}) * (isSilu ? call[2] * gate : gate)};
}

}  // namespace

void addContribLinearAttentionOps(OpRegistry& registry) {
  registry.add({.name = "com.microsoft.LinearAttention",
                .signature = "query:F, key:F, value:F, past_state?:F2, decay?:F, beta?:F -> "
                             "output:F, present_state:F2",
                .attributes = "chunk_size:int=64, kv_num_heads:int, q_num_heads:int, "
                              "scale:float=0, state_window:int=0, update_rule?:string",
                .expand = contribLinearAttention});
  registry.add(
      {.name = "com.microsoft.CausalConvWithState",
       .signature = "input:F, weight:F, bias?:F, past_state?:F -> output:F, present_state:F",
       .attributes = "activation:none|silu|swish=none, channels_last:int=0, dilation:int=1, "
                     "input_channel_offset:int=0, input_channels:int=0, ndim:int=1, "
                     "state_channels_last:int=-1, state_length:int=0, state_update_capacity:int=0, "
                     "state_window:int=0",
       .expand = contribCausalConv});
  registry.add({.name = "com.microsoft.LinearAttentionGate",
                .signature = "a:F, dt_bias:F2, decay_scale:F2, b?:F -> decay:F, beta?:F",
                .expand = linearAttentionGate});
  registry.add({.name = "com.microsoft.GatedRMSNorm",
                .signature = "X:F, scale:F, gate:F -> Y:F",
                .attributes = "activation:silu|swish|sigmoid=silu, epsilon:float=1e-5",
                .expand = gatedRmsNorm});
  registry.add({.name = "com.microsoft.GatedAdd",
                .signature = "X:F, Y:F, gate:F -> output:F",
                .expand = [](Expansion& call) -> Values { return {call[0] + call[1] * call[2]}; }});
}

}  // namespace heddle::ops
