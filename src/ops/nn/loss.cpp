// Classification losses.

#include "graph/expressions.h"
#include "ops/families.h"
#include "ops/math/elementwise.h"

namespace heddle::ops {
namespace {

constexpr std::string_view kLossAttributes = "ignore_index?:int, reduction:none|sum|mean=mean";

/// The loss of log-probabilities shaped like the first operand, for the node's targets and weights.
Value negativeLogLikelihood(Expansion& call, Value logProbabilities) {
  call.expectRank(0, 2, kMaxRank);
  call.expectRank(1, call.rank() - 1);
  const auto rank = static_cast<int64_t>(call.rank());
  for (int64_t axis = 0; axis < rank - 1; ++axis) {
    call.expectEqual(call.dim(1, axis), call.dim(0, axis == 0 ? 0 : axis + 1),
                     "the sizes of the scores and of the targets");
  }
  const Extents shape = {dimOf(call[0], 0), shapeOf(call[0], 2, rank)};
  Value target = reshape(cast(call[1], DType::Int64), shape);
  Value ignored;
  if (call.attributes.has("ignore_index")) {
    ignored = equal(target, call.builder.integer(call.attributes.integer("ignore_index")));
    target = where(ignored, 0, target);
  }
  target = emit("heddle.ExpectClass", {target, dimOf(call[0], 1)});
  // Selected rather than multiplied by zero, since an ignored log-probability may be infinite.
  const auto counted = [&](Value x) { return ignored ? where(ignored, 0, x) : x; };

  const Value weight = call[2] ? gather(reshape(call[2], {dimOf(call[0], 1)}), target, 0)
                               : full(call.builder, shape, call.dtype(), 1);
  const Value picked =
      emit("GatherElements", {logProbabilities, unsqueeze(target, {1})}, {{"axis", 1}});
  const Value losses = counted(-squeeze(picked, {1}) * weight);

  const std::string& reduction = call.attributes.string("reduction");
  if (reduction == "none") return losses;
  const auto total = [&](Value x) { return reduce("ReduceSum", x, sequence(0, rank - 1), false); };
  return reduction == "sum" ? total(losses) : total(losses) / total(counted(weight));
}

}  // namespace

void addLossOps(OpRegistry& registry) {
  // Passes targets on, and refuses those outside [0, count), where a gather would count a negative
  // one from the end.
  registry.add({.name = "heddle.ExpectClass",
                .signature = "target:int64, count:int64 -> checked:int64",
                .shape =
                    [](ShapeCall& call) {
                      call.expectEqual(product(call.shape(1)), 1,
                                       "the sizes of count and of a scalar");
                      keepShape(call);
                    },
                .expand = [](Expansion& call) -> Values { return {call[0]}; }});
  registry.add(
      {.name = "NegativeLogLikelihoodLoss",
       .signature = "input:F, target:index, weight?:F -> loss:F",
       .attributes = kLossAttributes,
       .expand = [](Expansion& call) -> Values { return {negativeLogLikelihood(call, call[0])}; }});
  registry.add({.name = "SoftmaxCrossEntropyLoss",
                .signature = "scores:F, labels:index, weights?:F -> output:F, log_prob?:F",
                .attributes = kLossAttributes,
                .expand = [](Expansion& call) -> Values {
                  const Value logProbabilities = emit("LogSoftmax", {call[0]}, {{"axis", 1}});
                  return {negativeLogLikelihood(call, logProbabilities), logProbabilities};
                }});
}

}  // namespace heddle::ops
