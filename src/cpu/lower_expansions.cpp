#include "cpu/lower_expansions.h"

#include <algorithm>

#include "cpu/epilogue.h"
#include "cpu/kernels/depthwise.h"
#include "cpu/lower_products.h"
#include "ops/conv.h"
#include "passes/rewriter.h"

namespace heddle::cpu {
namespace {

constexpr std::string_view kPrefix = "expansion.";

/// Deeper products are bound by their arithmetic, and narrower maps stay in cache as they are.
constexpr int64_t kMostInputs = 48;
constexpr int64_t kShortestLine = 48;

bool allAre(const Node& node, std::string_view attribute, int64_t wanted) {
  const Ints values = node.attributes.intsOr(attribute, {});
  return std::ranges::all_of(values, [=](int64_t value) { return value == wanted; });
}

/// The weights of a convolution of two spatial axes, if they are constant; else null.
const Tensor* weightsOf(const Graph& graph, const Node* node) {
  if (node == nullptr || !node->is(kChannelsLastConv) || node->resolution == Resolution::Deferred) {
    return nullptr;
  }
  const Tensor& weights = graph.value(node->input(1)).constant;
  return weights && weights.rank() == 4 && weights.size() > 0 ? &weights : nullptr;
}

bool readsExpansion(const Graph& graph, const Node& node) {
  const Tensor* filters = weightsOf(graph, &node);
  if (filters == nullptr) return false;
  const Node* before = graph.producer(node.input(0));
  const Tensor* matrix = weightsOf(graph, before);
  if (matrix == nullptr) return false;
  const Dims& input = graph.value(before->input(0)).type.shape.value();
  const int64_t channels = matrix->dim(0);
  const bool isDepthwise = node.attributes.integer("group") == channels &&
                           filters->dim(0) == channels && channels >= int64_t{kDepthwiseBundle};
  const bool isPointwise = before->attributes.integer("group") == 1 && matrix->dim(2) == 1 &&
                           matrix->dim(3) == 1 && input[3] == matrix->dim(1) &&
                           allAre(*before, "strides", 1) && allAre(*before, "pads", 0);
  return isDepthwise && isPointwise && allAre(node, "dilations", 1) &&
         node.inputs.size() <= Epilogue::kProgramOperands &&
         before->inputs.size() <= Epilogue::kResidual && matrix->dim(1) <= kMostInputs &&
         input[2].upperBound() >= kShortestLine;
}

void expandedShape(ShapeCall& call) {
  const Dims& x = call.shape();
  const Dims y = ops::convShape(call, {x[0], call.dim(kExpansionWeights, 0), x[1], x[2]});
  call.setShape({y[0], y[2], y[3], y[1]});
}

Values fuse(Rewriter& rewriter, const Node& node) {
  static const OpRef kOp =
      makeOp({.name = std::string(kExpandedDepthwiseConv),
              .signature = "X:F, W:F, bias?:F, residual?:F, expansion:F, expansionBias?:F -> Y:F",
              .attributes = "*",
              .shape = expandedShape});
  const Graph& graph = rewriter.source();
  const Uses& uses = rewriter.uses();
  if (uses.isOutput(node.input(0)) || uses.readers(node.input(0)).size() > 1) return {};
  const Node& before = *graph.producer(node.input(0));
  Values inputs = rewriter.inputsOf(node);
  inputs[0] = rewriter[before.input(0)];
  inputs.resize(kExpansionWeights);
  inputs.push_back(rewriter[before.input(1)]);
  inputs.push_back(rewriter[before.input(Epilogue::kBias)]);
  Attributes attributes = node.attributes;
  for (const auto& [name, value] : before.attributes) attributes.set(text(kPrefix, name), value);
  return rewriter.builder().add(kOp, inputs, attributes);
}

}  // namespace

Attributes expansionAttributes(const Attributes& attributes) {
  Attributes own;
  for (const auto& [name, value] : attributes) {
    if (name.starts_with(kPrefix)) own.set(name.substr(kPrefix.size()), value);
  }
  return own;
}

Graph fuseExpansions(Graph graph) { return rewriteWhere(std::move(graph), readsExpansion, fuse); }

}  // namespace heddle::cpu
