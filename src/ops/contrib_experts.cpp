// Mixtures of experts. A router chooses k experts for each token, and each expert is two dense
// layers. A Scan visits the pairs of a token and a chosen expert, so that no other expert is
// computed, and only one expert's weights are gathered at a time.

#include <algorithm>
#include <bit>
#include <functional>

#include "ops/attention.h"
#include "ops/contrib.h"
#include "ops/control_flow.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {
namespace experts {

/// Each is [tokens, k].
struct Routes {
  Value experts;
  Value weights;
};

/// Applies layer 0 or 1 of an expert, whose number is a scalar, to one row.
using Layer = std::function<Value(size_t layer, Value expert, Value row)>;

/// `scores` is [tokens, experts], and gives the weights of the experts with the largest logits.
Routes chooseRoutes(const Expansion& call, Value scores, bool normalize) {
  const Value k = call.builder.ints({call.count("k")});
  // Of experts with equal logits, ONNX Runtime takes the last, and TopK the first.
  const Value last = dimOf(call[1], 1) - 1;
  const Value reversed = gather(call[1], last - iota(call.builder, last + 1), 1);
  const Value chosen = last - call.builder.multiOp("TopK", {reversed, k}, {}, 2)[1];
  const Value weights = emit("GatherElements", {scores, chosen}, {{"axis", 1}});
  return {chosen, normalize ? weights / reduce("ReduceSum", weights, {1}, true) : weights};
}

/// Gates and values alternate in the row.
Value swiglu(const Attributes& attributes, Value row) {
  refuseIf(attributes.integer("swiglu_fusion") != 1, "a swiglu_fusion other than 1");
  Value gate = slice(row, 1, 0, dimOf(row, 1), 2);
  Value value = slice(row, 1, 1, dimOf(row, 1), 2);
  if (attributes.has("swiglu_limit")) {
    const double limit = attributes.real("swiglu_limit");
    gate = minimum(gate, limit);
    value = maximum(minimum(value, limit), -limit);
  }
  return gate * sigmoid(gate * attributes.real("activation_alpha")) *
         (value + attributes.real("activation_beta"));
}

Value activate(const Attributes& attributes, Value row) {
  const std::string& type = attributes.string("activation_type");
  if (type == "relu") return emit("Relu", {row});
  if (type == "gelu") return emit("Gelu", {row}, {{"approximate", "tanh"}});
  if (type == "silu") return row * sigmoid(row);
  return type == "swiglu" ? swiglu(attributes, row) : row;
}

/// Each token's weighted sum of its experts' results.
Value mix(Expansion& call, const Routes& routes, const Layer& layer) {
  refuseIf(call.attributes.flag("use_sparse_mixer"), "use_sparse_mixer");
  const Extents shape = {dimOf(call[1], 0), dimOf(call[0], -1)};
  const Value rows = reshape(call[0], shape);
  const Value tokens = unsqueeze(iota(call.builder, dimOf(rows, 0)), {1});
  const Value pairs = dimOf(rows, 0) * call.count("k");
  const Values sequences = {reshape(expand(tokens, {shapeOf(routes.experts)}), {pairs, 1}),
                            reshape(routes.experts, {pairs}), reshape(routes.weights, {pairs})};
  // The sums are carried, since a GPU would have to read stacked results back.
  const auto addPair = [&](const Values& items) -> Values {
    const Value sums = items[0];
    const Value token = items[1];
    const Value expert = items[2];
    const Value hidden = activate(call.attributes, layer(0, expert, gather(rows, token, 0)));
    const Value result = reshape(layer(1, expert, hidden), {1, dimOf(rows, 1)});
    return {where(equal(tokens, token), sums + result * items[3], sums)};
  };
  const Value zeros = full(call.builder, shape, call.dtype(), 0);
  return reshape(makeScan({zeros}, sequences, addPair)[0], {shapeOf(call[0])});
}

/// One expert's part of an operand, which may be omitted.
Value partOf(Expansion& call, size_t input, Value expert) {
  return call[input] ? gather(call[input], expert, 0) : Value();
}

/// Checks the logits against the first layer's weights, which have one part for each expert.
void checkRouter(Expansion& call) {
  call.expectRank(0, 2, 3);
  call.expectRank(1, 2);
  call.expectRank(2, 3);
  call.expectEqual(call.dim(1, 1), call.dim(2, 0), "the numbers of logits and of experts");
}

Values mixFloats(Expansion& call) {
  enum : uint8_t { kWeights = 2, kBias, kOperandsPerLayer = 2, kThirdLayer = 6 };
  refuseIf(call.has(kThirdLayer) || call.has(kThirdLayer + 1), "fc3");
  checkRouter(call);
  const Routes routes = chooseRoutes(call, emit("Softmax", {call[1]}),
                                     call.attributes.flag("normalize_routing_weights"));
  return {mix(call, routes, [&](size_t layer, Value expert, Value row) {
    const size_t offset = layer * kOperandsPerLayer;
    // Older models declare the two sizes in the other order, for the same elements.
    const Value weights = reshape(partOf(call, kWeights + offset, expert), {-1, dimOf(row, 1)});
    return emit("Gemm", {row, weights, partOf(call, kBias + offset, expert)}, {{"transB", 1}});
  })};
}

enum QuantizedInput : uint8_t {
  kPacked = 2,
  kScales,
  kBiases,
  kInputsPerLayer = 3,
  kThirdPacked = 8,
  kZeroPoints = 11,
  kRouterWeights = 14
};

/// An expert's weights have the layout of MatMulNBits. A row with one scale is one long block.
Value quantizedLayer(Expansion& call, size_t layer, Value expert, Value row) {
  const size_t offset = layer * kInputsPerLayer;
  const int64_t bits = call.attributes.integerOr(text("fc", layer + 1, "_expert_weight_bits"),
                                                 call.attributes.integer("expert_weight_bits"));
  refuseIf(bits != 2 && bits != 4 && bits != 8, "an expert_weight_bits other than 2, 4 and 8");
  call.expectRank(kScales + offset, 2, 3);
  const bool inBlocks = call.rank(kScales + offset) == 3;
  refuseIf(!inBlocks && call.has(kZeroPoints + layer), "a zero point for each whole row");
  const int64_t depth = OpCall::fixed(row.dim(1));
  const int64_t columns = OpCall::fixed(call.dim(kScales + offset, 1));
  const auto wholeRow = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(depth)));
  const int64_t blockSize = inBlocks ? call.count("block_size") : std::max<int64_t>(wholeRow, 16);

  const Value packed = reshape(partOf(call, kPacked + offset, expert), {columns, depth * bits / 8});
  const Value rowBytes = call.builder.ints({ceilDiv(depth, blockSize) * blockSize * bits / 8});
  return emit("com.microsoft.MatMulNBits",
              {row,
               padTo(packed, 1, rowBytes, 0),
               cast(partOf(call, kScales + offset, expert), row.dtype()),
               partOf(call, kZeroPoints + layer, expert),
               {},
               partOf(call, kBiases + offset, expert)},
              {{"K", depth}, {"N", columns}, {"bits", bits}, {"block_size", blockSize}});
}

Values mixQuantized(Expansion& call) {
  const Attributes& attributes = call.attributes;
  refuseIf(call.has(kThirdPacked), "fc3");
  refuseIf(attributes.string("quant_type") != "int", "a quant_type other than int");
  refuseIf(attributes.integer("weights_prepacked") > 0, "weights_prepacked");
  checkRouter(call);
  // Unlike MoE, ONNX Runtime's QMoE always normalises weights that come from the logits.
  const Value given = call[kRouterWeights];
  const Routes routes = chooseRoutes(call, given ? given : emit("Softmax", {call[1]}),
                                     !given || attributes.flag("normalize_routing_weights"));
  return {mix(call, routes, [&](size_t layer, Value expert, Value row) {
    return quantizedLayer(call, layer, expert, row);
  })};
}

}  // namespace experts
}  // namespace

#define HEDDLE_EXPERT_ATTRIBUTES                                                \
  "activation_alpha:float=1, activation_beta:float=0, "                         \
  "activation_type:relu|gelu|silu|swiglu|identity=relu, k:int=1, "              \
  "normalize_routing_weights:int=0, swiglu_fusion:int=0, swiglu_limit?:float, " \
  "use_sparse_mixer:int=0"

void addContribExpertsOps(OpRegistry& registry) {
  registry.add({.name = "com.microsoft.MoE",
                .signature = "input:F, router_probs:F, fc1_weights:F, fc1_bias?:F, fc2_weights:F, "
                             "fc2_bias?:F, fc3_weights?:F, fc3_bias?:F -> output:F",
                .attributes = HEDDLE_EXPERT_ATTRIBUTES,
                .expand = experts::mixFloats});
  // accuracy_level permits arithmetic of less precision, and demands none.
  registry.add({.name = "com.microsoft.QMoE",
                .signature = "input:F, router_probs:F, fc1_weights:uint8, fc1_scales:F2, "
                             "fc1_bias?:F, fc2_weights:uint8, fc2_scales:F2, fc2_bias?:F, "
                             "fc3_weights?:uint8, fc3_scales?:F2, fc3_bias?:F, "
                             "fc1_zero_points?:uint8, fc2_zero_points?:uint8, "
                             "fc3_zero_points?:uint8, router_weights?:F -> output:F",
                .attributes = HEDDLE_EXPERT_ATTRIBUTES
                ", accuracy_level:int=0, block_size?:int, expert_weight_bits:int=4, "
                "fc1_expert_weight_bits?:int, fc2_expert_weight_bits?:int, "
                "fc3_expert_weight_bits?:int, quant_type:string=int, weights_prepacked:int=-1",
                .expand = experts::mixQuantized});
}

}  // namespace heddle::ops
