// The layer norms that ONNX Runtime's model optimiser writes, in terms of ONNX's own.

#include "graph/expressions.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {

/// The input, plus the skip connection, plus the operand `bias`.
Value skipSum(Expansion& call, size_t bias) {
  call.expectBroadcastsTo(call.shape(1), call.shape(0));
  // The bias comes first, where it can join the product that usually gives the input.
  return (call[bias] ? call[0] + call[bias] : call[0]) + call[1];
}

// Models ask for the sum and skip the statistics before it. Those have nodes of their own, which
// are then pruned, so that the normalisation keeps the form that has a kernel.

Values skipLayerNormalization(Expansion& call) {
  const Value sum = skipSum(call, 4);
  const Values operands = {sum, call[2], call[3]};
  const Values statistics =
      call.builder.multiOp("LayerNormalization", operands, call.attributes, 3);
  return {emit("LayerNormalization", operands, call.attributes), statistics[1], statistics[2], sum};
}

Values skipSimplifiedLayerNormalization(Expansion& call) {
  const Value sum = skipSum(call, 3);
  const auto mean = [](Value x) {
    return cast(reduce("ReduceMean", x, {-1}, true), DType::Float32);
  };
  return {emit("RMSNormalization", {sum, call[2]}, call.attributes), mean(sum),
          1 / sqrt(mean(sum * sum) + call.attributes.real("epsilon")), sum};
}

/// In the quantised form, a scale for each of the five weights follows the mask, and then a zero
/// point for each.
Values embedLayerNormalization(Expansion& call, bool quantized) {
  enum : uint8_t {
    kIds,
    kSegmentIds,
    kWords,
    kPositions,
    kSegments,
    kGamma,
    kBeta,
    kMask,
    kPositionIds
  };
  if (call.has(kSegmentIds) != call.has(kSegments)) {
    fail(ErrorCode::InvalidArgument, "segment_ids and segment_embedding must be given together");
  }
  for (const size_t input : {kIds, kSegmentIds, kWords, kPositions, kSegments, kMask}) {
    if (call.has(input)) call.expectRank(input, 2);
  }
  const Value ids = call[kIds];
  const bool hasPositions = !quantized && call.has(kPositionIds);
  if (hasPositions) call.expectRank(kPositionIds, 2);
  const Value positions = hasPositions ? call[kPositionIds] : iota(call.builder, dimOf(ids, 1));
  const auto weight = [&](size_t input, Value rows = {}) {
    const Value stored = rows ? gather(call[input], rows, 0) : call[input];
    if (!quantized) return stored;
    const size_t scale = kMask + 1 + input - kWords;
    return emit("DequantizeLinear", {stored, call[scale], call[scale + 5]});
  };
  Value sum = weight(kWords, ids) + weight(kPositions, positions);
  if (call[kSegments]) sum = sum + weight(kSegments, call[kSegmentIds]);
  sum = reshape(sum, {shapeOf(ids), dimOf(call[kWords], 1)});

  // The number of tokens in each sequence, which is Attention's mask_index.
  const Value lengths =
      call[kMask]
          ? reduce("ReduceSum", cast(equal(reshape(call[kMask], {shapeOf(ids)}), 1), DType::Int32),
                   {1}, false)
          : full(call.builder, {dimOf(ids, 0)}, DType::Int32, 0);
  return {emit("LayerNormalization", {sum, weight(kGamma), weight(kBeta)},
               call.attributes.select({"epsilon"})),
          lengths, sum};
}

}  // namespace

void addContribNormalizationOps(OpRegistry& registry) {
  registry.add({.name = "com.microsoft.SkipLayerNormalization",
                .signature =
                    "input:F, skip:F, gamma:F, beta?:F, bias?:F -> "
                    "output:F, mean?:float32, inv_std_var?:float32, input_skip_bias_sum?:F",
                .attributes = "epsilon:float=1e-12",
                .expand = skipLayerNormalization});
  registry.add({.name = "com.microsoft.SkipSimplifiedLayerNormalization",
                .signature =
                    "input:F, skip:F, gamma:F, bias?:F -> "
                    "output:F, mean?:float32, inv_std_var?:float32, input_skip_bias_sum?:F",
                .attributes = "epsilon:float=1e-12",
                .expand = skipSimplifiedLayerNormalization});
  registry.add({.name = "com.microsoft.EmbedLayerNormalization",
                .signature = "input_ids:int32, segment_ids?:int32, word_embedding:F, "
                             "position_embedding:F, segment_embedding?:F, gamma:F, beta:F, "
                             "mask?:int32, position_ids?:int32 -> "
                             "output:F, mask_index?:int32, embedding_sum?:F",
                .attributes = "epsilon:float=1e-12, mask_index_type?:int",
                .expand = [](Expansion& call) { return embedLayerNormalization(call, false); }});
  registry.add({.name = "com.microsoft.QEmbedLayerNormalization",
                .signature = "input_ids:int32, segment_ids?:int32, word_embedding:I, "
                             "position_embedding:I, segment_embedding?:I, gamma:I, beta:I, "
                             "mask?:int32, word_scale:F, position_scale:F, segment_scale?:F, "
                             "gamma_scale:F, beta_scale:F, word_zero_point:I, "
                             "position_zero_point:I, segment_zero_point?:I, gamma_zero_point:I, "
                             "beta_zero_point:I -> output:F, mask_index?:int32",
                .attributes = "epsilon:float=1e-12",
                .expand = [](Expansion& call) { return embedLayerNormalization(call, true); }});
}

}  // namespace heddle::ops
