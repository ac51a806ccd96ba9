#include "cpu/lower/pools.h"

#include "graph/expressions.h"
#include "ops/nn/channels.h"
#include "ops/nn/pool.h"
#include "passes/core/rewriter.h"
#include "passes/layout/permutation.h"

namespace heddle::cpu {
namespace {

Value poolChannelsLast(Value x, Attributes attributes, const char* reduction) {
  static const OpRef kOp = makeOp({.name = std::string(kChannelsLastPool),
                                   .signature = "X:N -> Y:N",
                                   .attributes = "*",
                                   .shape = [](ShapeCall& call) { ops::poolShape(call, 1); }});
  const Ints toLast = ops::channelsLast(allAxes(x.rank()));
  attributes.set("reduction", reduction);
  const Value pooled = x.builder().add(kOp, {transpose(x, toLast)}, attributes, 1)[0];
  return transpose(pooled, inversePermutation(toLast));
}

bool isTunablePool(const Graph& graph, const Node& node) {
  return (node.is("MaxPool") || node.is("AveragePool") || node.is("LpPool")) &&
         graph.value(node.input(0)).type.dtype != DType::Float64;
}

Values lowerPool(Rewriter& rewriter, const Node& node) {
  const Value x = rewriter[node.input(0)];

  if (node.is("AveragePool")) return {poolChannelsLast(x, node.attributes, "average")};
  if (node.is("LpPool")) {
    const auto p = static_cast<double>(node.attributes.integer("p"));
    const Value sums = poolChannelsLast(binary("Pow", abs(x), p), node.attributes, "sum");
    return {binary("Pow", sums, 1 / p)};
  }
  const ValueId indices = node.output(1);
  const Uses& uses = rewriter.uses();
  if (indices != kNoValue && (uses.isOutput(indices) || !uses.readers(indices).empty())) return {};
  // Each result needs a replacement. The copy gives one for Indices, and is dropped as unread.
  Values results = rewriter.copy(node);
  results[0] = poolChannelsLast(x, node.attributes, "max");
  return results;
}

}  // namespace

Graph lowerPools(Graph graph) { return rewriteWhere(std::move(graph), isTunablePool, lowerPool); }

}  // namespace heddle::cpu
