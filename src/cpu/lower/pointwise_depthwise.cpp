#include "cpu/lower/pointwise_depthwise.h"

#include <algorithm>

#include "cpu/common/epilogue.h"
#include "cpu/lower/products.h"
#include "cpu/micro/conv/depthwise.h"
#include "ops/nn/conv.h"
#include "passes/core/pattern.h"

namespace heddle::cpu {
namespace {

constexpr std::string_view kPrefix = "pointwise.";

/// Deeper products are bound by their arithmetic, and narrower maps stay in cache as they are.
constexpr int64_t kMostInputs = 48;
constexpr int64_t kShortestLine = 48;

bool allAre(const Node& node, std::string_view attribute, int64_t wanted) {
  const Ints values = node.attributes.intsOr(attribute, {});
  return std::ranges::all_of(values, [=](int64_t value) { return value == wanted; });
}

/// The weights of a convolution of two spatial axes across channels, if they are constant.
const Tensor* weightsOf(const Graph& graph, const Node& conv) {
  const Tensor& weights = graph.value(conv.input(1)).constant;
  const bool suits =
      weights && weights.rank() == 4 && weights.size() > 0 && !conv.attributes.has(kAlongLines);
  return suits ? &weights : nullptr;
}

bool isPointwiseConv(const Graph& graph, const Node& conv) {
  const Tensor* matrix = weightsOf(graph, conv);
  return matrix != nullptr && conv.attributes.integer("group") == 1 && matrix->dim(2) == 1 &&
         matrix->dim(3) == 1 && graph.value(conv.input(0)).type.dims()[3] == matrix->dim(1) &&
         allAre(conv, "strides", 1) && allAre(conv, "pads", 0);
}

bool isDepthwiseConv(const Graph& graph, const Node& conv) {
  const Tensor* filters = weightsOf(graph, conv);
  return filters != nullptr && filters->dim(0) >= int64_t{kDepthwiseBundle} &&
         conv.attributes.integer("group") == filters->dim(0) &&
         graph.value(conv.input(0)).type.dims()[3] == filters->dim(0);
}

void pointwiseDepthwiseShape(ShapeCall& call) {
  const Dims& x = call.shape();
  const Dims y = ops::convShape(call, {x[0], call.dim(kPointwiseWeights, 0), x[1], x[2]});
  call.setShape({y[0], y[2], y[3], y[1]});
}

Value joinConvolutions(Rewriter& rewriter, const Node& before, const Node& node) {
  static const OpRef kOp =
      makeOp({.name = std::string(kPointwiseDepthwiseConv),
              .signature = "X:F, W:F, bias?:F, residual?:F, pointwise:F, pointwiseBias?:F -> Y:F",
              .attributes = "*",
              .shape = pointwiseDepthwiseShape});
  Values inputs = rewriter.inputsOf(node);
  inputs[0] = rewriter[before.input(0)];
  inputs.resize(kPointwiseWeights);
  inputs.push_back(rewriter[before.input(1)]);
  inputs.push_back(rewriter[before.input(Epilogue::kBias)]);
  Attributes attributes = node.attributes;
  for (const auto& [name, value] : before.attributes) attributes.set(text(kPrefix, name), value);
  return rewriter.builder().add(kOp, inputs, attributes)[0];
}

}  // namespace

Attributes pointwiseAttributes(const Attributes& attributes) {
  Attributes own;
  for (const auto& [name, value] : attributes) {
    if (name.starts_with(kPrefix)) own.set(name.substr(kPrefix.size()), value);
  }
  return own;
}

Graph fusePointwiseIntoDepthwise(Graph graph, NearMisses* report) {
  using namespace pattern;
  const Pattern x = any();
  const Pattern residual = any();
  const Pattern pointwise = op(kChannelsLastConv, {x, any(), any()}, isPointwiseConv);
  const Pattern depthwise =
      op(kChannelsLastConv, {pointwise, any(), any(), residual}, isDepthwiseConv);

  const auto replace = [&](Match& m) -> Outcome {
    if (m.dims(x)[3].value() > kMostInputs || m.dims(x)[2].upperBound() < kShortestLine) return {};
    if (!allAre(m.node(depthwise), "dilations", 1) || m.id(residual) == m.id(pointwise)) {
      return decline("the depthwise convolution is dilated, or adds its own input");
    }
    return joinConvolutions(m.rewriter(), m.node(pointwise), m.node(depthwise));
  };
  return applyRules(std::move(graph), {{kPointwiseDepthwiseConv, depthwise, replace}}, report);
}

}  // namespace heddle::cpu
