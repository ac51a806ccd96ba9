#include "cpu/lower/gradients.h"

#include <algorithm>

#include "graph/expressions.h"
#include "ops/nn/channels.h"
#include "ops/nn/gradients.h"
#include "passes/core/rewriter.h"
#include "passes/layout/permutation.h"

namespace heddle::cpu {
namespace {

void weightGradientShape(ShapeCall& call) {
  call.setShape(ops::convWeightGradientShape(call, ops::channelsFirst(call.shape(0)),
                                             ops::channelsFirst(call.shape(1))));
}

void poolGradientShape(ShapeCall& call) {
  ops::poolGradientShape(call, ops::channelsFirst(call.shape(0)),
                         ops::channelsFirst(call.shape(1)));
  call.setShape(call.shape(0));
}

OpRef makeGradient(std::string_view name, void (*shape)(ShapeCall&)) {
  return makeOp({.name = std::string(name),
                 .signature = "X:F, dY:F, kernel_shape?:int64 -> gradient:F",
                 .attributes = "*",
                 .shape = shape});
}

Values lowerGradient(Rewriter& rewriter, const Node& node) {
  static const OpRef kWeights = makeGradient(kChannelsLastWeightGradient, weightGradientShape);
  static const OpRef kPool = makeGradient(kChannelsLastPoolGradient, poolGradientShape);
  Builder& builder = rewriter.builder();
  Values inputs = rewriter.inputsOf(node);
  const auto rank = static_cast<int64_t>(inputs[0].rank());
  const Ints toLast = ops::channelsLast(allAxes(inputs[0].rank()));
  for (const size_t image : {0, 1}) inputs[image] = transpose(inputs[image], toLast);
  if (node.is("heddle.PoolGradient")) {
    return {transpose(builder.add(kPool, inputs, node.attributes)[0], inversePermutation(toLast))};
  }
  // One copy of the image costs little beside a product for each tap and each filter.
  const Ints pads = node.attributes.intsOr("pads", {});
  if (std::ranges::any_of(pads, std::identity())) {
    inputs[0] =
        emit("Pad", {inputs[0], builder.ints(pads), {}, builder.ints(sequence(1, rank - 1))});
  }
  return builder.add(kWeights, inputs, Attributes(node.attributes).erase("pads"));
}

}  // namespace

bool isTunableGradient(const Graph& graph, const Node& node) {
  return (node.is("heddle.ConvWeightGradient") || node.is("heddle.PoolGradient")) &&
         graph.value(node.input(0)).type.dtype == DType::Float32;
}

Graph lowerGradients(Graph graph) {
  return rewriteWhere(std::move(graph), isTunableGradient, lowerGradient);
}

}  // namespace heddle::cpu
