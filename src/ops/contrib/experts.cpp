// Mixtures of experts. A router chooses k experts for each token, and each expert is two or three
// dense layers. Every pair of a token and a chosen expert becomes a row. The rows are sorted by
// expert, so that a layer reads the weights of each chosen expert once, and no others.

#include <algorithm>
#include <bit>
#include <functional>

#include "ops/contrib/contrib.h"
#include "ops/contrib/expert_product.h"
#include "ops/families.h"
#include "ops/nn/attention.h"
#include "ops/quantized/quantization.h"

namespace heddle::ops {
namespace {
namespace experts {

enum Layer : uint8_t { kFirst, kSecond, kThird };

/// Applies a layer to rows, given the expert of each. Gives nothing for a layer that is omitted.
using Apply = std::function<Value(Layer layer, Value rows, Value experts)>;

/// Each is [tokens, k].
struct Routes {
  Value experts;
  Value weights;
};

Value indicesOfTop(Value x, Value count, bool largest) {
  return x.builder().multiOp("TopK", {x, count}, {{"largest", largest ? 1 : 0}}, 2)[1];
}

/// The weights of Phi-3.5-MoE's two experts. Each takes its share of a softmax over the logits that
/// lie within 2% of its own, and the second one's leaves out the first.
Value sparseMixerWeights(Value logits, Value chosen) {
  const Value own = unsqueeze(emit("GatherElements", {logits, chosen}, {{"axis", 1}}), {2});
  const Value all = unsqueeze(logits, {1});
  const Value shares =
      where(greater((own - all) / maximum(abs(all), own), 0.02), 0, exp(all - own));
  const Value first = slice(chosen, 1, 0, 1);
  const Value taken = concat({first * 0 - 1, first}, 1);
  const Value isTaken = equal(unsqueeze(taken, {2}), iota(logits.builder(), dimOf(logits, 1)));
  return 1 / reduce("ReduceSum", where(isTaken, 0, shares), {2}, false);
}

/// A layer's weights must have every expert that the router can choose.
void expectAllExperts(Expansion& call, size_t weights) {
  call.expectRank(weights, 3);
  call.expectEqual(call.dim(1, 1), call.dim(weights, 0), "the numbers of logits and of experts");
}

/// The experts with the largest logits. Their weights come from `scores`, or else from a softmax.
Routes chooseRoutes(Expansion& call, Value scores, bool normalize) {
  call.expectRank(0, 2, 3);
  call.expectRank(1, 2);
  const Value logits = call[1];
  // Of experts with equal logits, ONNX Runtime takes the last, and TopK the first.
  const Value last = dimOf(logits, 1) - 1;
  const Value reversed = gather(logits, last - iota(call.builder, last + 1), 1);
  const Value chosen = last - indicesOfTop(reversed, call.builder.ints({call.count("k")}), true);
  if (call.attributes.flag("use_sparse_mixer")) {
    call.expectEqual(chosen.dim(1), 2, "k and the 2 that use_sparse_mixer needs");
    return {chosen, sparseMixerWeights(logits, chosen)};
  }
  const Value weights =
      emit("GatherElements", {scores ? scores : emit("Softmax", {logits}), chosen}, {{"axis", 1}});
  return {chosen, normalize ? weights / reduce("ReduceSum", weights, {1}, true) : weights};
}

Value swiglu(const Attributes& attributes, Value gate, Value value) {
  const auto capped = [&](Value x) {
    return attributes.has("swiglu_limit") ? minimum(x, attributes.real("swiglu_limit")) : x;
  };
  const auto swish = [&](Value x) { return x * sigmoid(x * attributes.real("activation_alpha")); };
  const bool capsResult = attributes.flag("swiglu_limit_after_activation");
  return (capsResult ? capped(swish(gate)) : swish(capped(gate))) *
         (attributes.real("activation_beta") - capped(-capped(value)));
}

/// What the second layer takes. `value` is the result of the third, if there is one.
Value activate(const Attributes& attributes, Value x, Value value) {
  const std::string& type = attributes.string("activation_type");
  if (type.ends_with("glu") && !value) {
    // The first layer then gives both: alternating, or the gates and then the values.
    const int64_t fusion = attributes.integer("swiglu_fusion");
    if (fusion != 1 && fusion != 2) {
      fail(ErrorCode::InvalidArgument, type, " needs fc3, or a swiglu_fusion of 1 or 2");
    }
    const Value width = dimOf(x, 1);
    value = fusion == 1 ? slice(x, 1, 1, width, 2) : slice(x, 1, width / 2, width);
    x = fusion == 1 ? slice(x, 1, 0, width, 2) : slice(x, 1, 0, width / 2);
  }
  if (type == "swiglu") return swiglu(attributes, x, value);
  if (type.starts_with("relu")) x = emit("Relu", {x});
  if (type == "relu2") x = x * x;
  if (type.starts_with("ge")) x = emit("Gelu", {x}, {{"approximate", "tanh"}});
  if (type == "silu") x = x * sigmoid(x);
  return value ? x * value : x;
}

/// Each token's weighted sum of its experts' results.
Value mix(Expansion& call, const Routes& routes, const Apply& apply) {
  const int64_t k = call.count("k");
  const Value tokens = dimOf(call[1], 0);
  const Value width = dimOf(call[0], -1);
  // A GPU sorts and divides only floats.
  const auto sortingOrder = [&](Value x) {
    return indicesOfTop(cast(x, DType::Float32), tokens * k, false);
  };
  const Value unsorted = reshape(routes.experts, {tokens * k});
  const Value order = sortingOrder(unsorted);
  const Value experts = gather(unsorted, order, 0);
  const Value tokenOfRow = cast(cast(order, DType::Float32) / k, DType::Int64);
  const Value rows = gather(reshape(call[0], {tokens, width}), tokenOfRow, 0);
  const Value hidden =
      activate(call.attributes, apply(kFirst, rows, experts), apply(kThird, rows, experts));
  const Value results = gather(apply(kSecond, hidden, experts), sortingOrder(order), 0);
  const Value sums = matmul(unsqueeze(routes.weights, {1}), reshape(results, {tokens, k, width}));
  return reshape(sums, {shapeOf(call[0])});
}

Values mixFloats(Expansion& call) {
  const Routes routes = chooseRoutes(call, {}, call.attributes.flag("normalize_routing_weights"));
  return {mix(call, routes, [&](Layer layer, Value rows, Value experts) {
    const size_t weights = 2 + 2 * size_t{layer};
    if (!call[weights]) return Value();
    expectAllExperts(call, weights);
    // Older models declare the two sizes in the other order, for the same elements.
    const int64_t depth = OpCall::fixed(rows.dim(1));
    const Dim columns = floorDiv(call.dim(weights, 1) * call.dim(weights, 2), depth);
    return expertProduct({rows, call[weights], {}, {}, {}, call[weights + 1], experts},
                         {{"K", depth}, {"N", OpCall::fixed(columns)}});
  })};
}

enum QuantizedInput : uint8_t {
  kPacked = 2,
  kScales,
  kBiases,
  kInputsPerLayer = 3,
  kZeroPoints = 11,
  kRouterWeights = 14
};

Value quantizedLayer(Expansion& call, Layer layer, Value rows, Value experts) {
  const size_t offset = size_t{layer} * kInputsPerLayer;
  Value packed = call[kPacked + offset];
  if (!packed) return {};
  expectAllExperts(call, kPacked + offset);
  if (!call[kScales + offset]) fail(ErrorCode::InvalidArgument, "fc3 needs its scales");
  const int64_t bits = call.attributes.integerOr(text("fc", layer + 1, "_expert_weight_bits"),
                                                 call.attributes.integer("expert_weight_bits"));
  refuseIf(bits != 2 && bits != 4 && bits != 8, "an expert_weight_bits other than 2, 4 and 8");
  call.expectRank(kScales + offset, 2, 3);
  const int64_t depth = OpCall::fixed(rows.dim(1));
  const int64_t columns = OpCall::fixed(call.dim(kScales + offset, 1));
  Value zeroPoints = call[kZeroPoints + size_t{layer}];

  // A row with one scale is one long block. Its zero point shares a byte with the next row's.
  const bool inBlocks = call.rank(kScales + offset) == 3;
  const auto wholeRow = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(depth)));
  const int64_t blockSize = inBlocks ? call.count("block_size") : std::max<int64_t>(wholeRow, 16);
  if (zeroPoints && !inBlocks) zeroPoints = unpackBytes(zeroPoints, 8 / bits, columns);
  if (depth % blockSize != 0) {
    packed = padTo(reshape(packed, {dimOf(packed, 0), columns, depth * bits / 8}), 2,
                   call.builder.ints({ceilDiv(depth, blockSize) * blockSize * bits / 8}), 0);
  }
  const Value scales = cast(call[kScales + offset], rows.dtype());
  return expertProduct({rows, packed, scales, zeroPoints, {}, call[kBiases + offset], experts},
                       {{"K", depth},
                        {"N", columns},
                        {"accuracy_level", call.attributes.integer("accuracy_level")},
                        {"bits", bits},
                        {"block_size", blockSize}});
}

Values mixQuantized(Expansion& call) {
  const Attributes& attributes = call.attributes;
  refuseIf(attributes.string("quant_type") != "int", "a quant_type other than int");
  refuseIf(attributes.integer("weights_prepacked") > 0, "weights_prepacked");
  // Unlike MoE, ONNX Runtime's QMoE always normalises weights that come from the logits.
  const Value given = call[kRouterWeights];
  const Routes routes =
      chooseRoutes(call, given, !given || attributes.flag("normalize_routing_weights"));
  return {mix(call, routes, [&](Layer layer, Value rows, Value experts) {
    return quantizedLayer(call, layer, rows, experts);
  })};
}

}  // namespace experts
}  // namespace

#define HEDDLE_EXPERT_ATTRIBUTES                                                \
  "activation_alpha:float=1, activation_beta:float=0, "                         \
  "activation_type:relu|relu2|gelu|silu|swiglu|geglu|identity=relu, k:int=1, "  \
  "normalize_routing_weights:int=0, swiglu_fusion:int=0, swiglu_limit?:float, " \
  "swiglu_limit_after_activation:int=0, use_sparse_mixer:int=0"

void addContribExpertsOps(OpRegistry& registry) {
  registry.add({.name = "com.microsoft.MoE",
                .signature = "input:F, router_probs:F, fc1_weights:F, fc1_bias?:F, fc2_weights:F, "
                             "fc2_bias?:F, fc3_weights?:F, fc3_bias?:F -> output:F",
                .attributes = HEDDLE_EXPERT_ATTRIBUTES,
                .expand = experts::mixFloats});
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
