#include "cpu/lower/pools.h"

#include "graph/expressions.h"
#include "ops/nn/channels.h"
#include "ops/nn/pool.h"
#include "passes/core/rewriter.h"
#include "passes/layout/permutation.h"

namespace heddle::cpu {
namespace {

/// The same pool along its last axis alone, or along the others.
Attributes alongSomeAxes(Attributes attributes, bool last) {
  const size_t rank = attributes.ints("kernel_shape").size();
  for (const std::string_view name : {"kernel_shape", "strides", "dilations", "pads"}) {
    if (!attributes.has(name)) continue;
    Ints values = attributes.ints(name);
    for (size_t i = 0; i < values.size(); ++i) {
      if ((i % rank == rank - 1) != last) values[i] = name == "pads" ? 0 : 1;
    }
    attributes.set(name, std::move(values));
  }
  return attributes;
}

/// Whether it is less work to pool the columns of a window first, and then their results.
bool repaysTwoPasses(const Attributes& attributes) {
  constexpr double kCostOfPass = 4;
  const Ints& kernel = attributes.ints("kernel_shape");
  const Ints strides = attributes.intsOr("strides", {});
  double column = 1;
  for (const int64_t taps : std::span(kernel).first(kernel.size() - 1)) {
    column *= static_cast<double>(taps);
  }
  const auto width = static_cast<double>(kernel.back());
  const auto stride = static_cast<double>(strides.empty() ? 1 : strides.back());
  return column * stride + width + kCostOfPass < column * width;
}

Value poolChannelsLast(Value x, Attributes attributes, const char* reduction) {
  constexpr int64_t kFewestChannels = 4;
  Ints toLast = allAxes(x.rank());
  if (x.dim(1).upperBound() < kFewestChannels) {
    attributes.set(kPoolsPlanes, 1);
  } else {
    toLast = ops::channelsLast(toLast);
  }
  attributes.set("reduction", reduction);
  x = transpose(x, toLast);
  if (repaysTwoPasses(attributes)) {
    x = channelsLastPool(x, alongSomeAxes(attributes, false));
    attributes = alongSomeAxes(attributes, true);
  }
  return transpose(channelsLastPool(x, attributes), inversePermutation(toLast));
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

Value channelsLastPool(Value x, const Attributes& attributes) {
  static const OpRef kOp =
      makeOp({.name = std::string(kChannelsLastPool),
              .signature = "X:N -> Y:@to|N",
              .attributes = "*",
              .shape = [](ShapeCall& call) {
                ops::poolShape(call, call.attributes.has(kPoolsPlanes) ? 2 : 1);
              }});
  return x.builder().add(kOp, {x}, attributes, 1)[0];
}

Graph lowerPools(Graph graph) { return rewriteWhere(std::move(graph), isTunablePool, lowerPool); }

}  // namespace heddle::cpu
