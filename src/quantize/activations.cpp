#include "quantize/activations.h"

#include <algorithm>
#include <cmath>

#include "graph/expressions.h"
#include "ops/math/elementwise.h"
#include "passes/core/rewriter.h"

namespace heddle::quantizing {
namespace {

constexpr uint32_t kStaysFloat = UINT32_MAX;
/// The products of rows of this depth take 256 MiB. A deeper matrix in blocks is not calibrated.
constexpr size_t kMostProductsDepth = 8192;

/// The same value, through an operator that shows its elements to `observer`. So an activation is
/// seen wherever it is, in a branch or a loop too, and is not kept until the run ends.
Value observed(Value x, std::function<void(const Tensor&)> observer) {
  const auto compute = [observer = std::move(observer)](std::span<const Tensor> operands,
                                                        const Attributes&) {
    for (const float value : operands[0].elements<float>()) {
      if (!(std::abs(value) < INFINITY))
        fail(ErrorCode::InvalidArgument, "its input holds NaN or an infinity");
    }
    observer(operands[0]);
    return std::vector{operands[0]};
  };
  const OpRef op = makeOp({.name = "Calibration",
                           .signature = "x:float32 -> y:float32",
                           .traits = kCustom,
                           .shape = ops::keepShape,
                           .compute = compute});
  return cast(x.builder().add(op, {cast(x, DType::Float32)}, {})[0], x.dtype());
}

Graph observeProductsOf(Graph graph, Weights& weights) {
  // For each value, the moments that it has been added to.
  std::vector<std::shared_ptr<Moments>> addedTo(graph.values().size());
  const auto visit = [&](Rewriter& rewriter, const Node& node) -> Values {
    const auto [weight, role] = weights.integerUseBy(rewriter.source(), node);
    if (weight == nullptr || role != kFactor || node.attributes.integerOr("transA", 0) != 0)
      return {};
    std::shared_ptr<Moments>& shared = addedTo[node.input(0)];
    const bool withProducts = weight->form == Form::Blocks;
    if (withProducts && weight->depth() > kMostProductsDepth) return {};
    if (shared && shared->fits(weight->depth(), withProducts) && !weight->moments)
      weight->moments = shared;
    if (shared && shared == weight->moments) return {};
    if (!weight->moments)
      weight->moments = std::make_shared<Moments>(weight->depth(), withProducts);
    shared = weight->moments;
    Values operands = rewriter.inputsOf(node);
    operands[0] = observed(operands[0], [sums = shared.get()](const Tensor& x) { sums->add(x); });
    return rewriter.copy(node, operands);
  };
  return rewrite(std::move(graph), visit, Visits::AllNodes);
}

/// For each value that is to be bytes, the number of its grid, counting on from `count`. They are
/// the inputs of convolutions, and the results that lie between them: of a convolution, and of the
/// operators that runtimes compute on bytes. A Relu or a Clip comes before the rounding, which then
/// absorbs it. What follows the last convolution stays float, since bytes would gain nothing there.
std::vector<uint32_t> numberGrids(const Graph& graph, Weights& weights, uint32_t& count) {
  const auto isConvolution = [&](const Graph&, const Node& node) {
    const Use use = weights.integerUseBy(graph, node);
    return use.role == kFilters && use.weight->values.dtype() == DType::Float32;
  };
  const std::vector<bool> reachesConvolution = valuesThatReach(graph, isConvolution);
  const Uses uses(graph);
  std::vector<uint32_t> grids(graph.values().size(), kStaysFloat);
  const auto isBytes = [&](ValueId id) { return id != kNoValue && grids[id] != kStaysFloat; };
  for (const Node& node : graph.nodes()) {
    if (isConvolution(graph, node)) {
      if (!isBytes(node.input(0))) grids[node.input(0)] = count++;
    } else if (!(node.is("Add") || node.is("Concat") || node.is("MaxPool") ||
                 node.is("AveragePool")) ||
               !std::ranges::all_of(node.inputs, isBytes)) {
      continue;
    }
    ValueId result = node.output();
    if (!reachesConvolution[result]) continue;
    if (const NodeId id = uses.onlyReader(result);
        id != kNoNode && (graph.node(id).is("Relu") || graph.node(id).is("Clip"))) {
      result = graph.node(id).output();
    }
    grids[result] = node.is("MaxPool") ? grids[node.input(0)] : count++;
  }
  return grids;
}

/// Has the readers of each such value read what `replace` makes of it and of its grid's number.
Graph replaceAtGrids(Graph whole, Weights& weights, FunctionRef<Value(Value, uint32_t)> replace) {
  uint32_t count = 0;
  return applyEverywhere(std::move(whole), [&](Graph graph) {
    const std::vector<uint32_t> grids = numberGrids(graph, weights, count);
    Values replacements(grids.size());
    const auto visit = [&](Rewriter& rewriter, const Node& node) -> Values {
      if (hasSubgraph(node)) return {};
      Values operands = rewriter.inputsOf(node);
      for (size_t i = 0; i < operands.size(); ++i) {
        const ValueId id = node.inputs[i];
        if (id == kNoValue || grids[id] == kStaysFloat) continue;
        if (!replacements[id]) replacements[id] = replace(operands[i], grids[id]);
        operands[i] = replacements[id];
      }
      return rewriter.copy(node, operands);
    };
    return rewrite(std::move(graph), visit, Visits::AllNodes);
  });
}

}  // namespace

Graph observeProducts(Graph graph, Weights& weights) {
  return applyEverywhere(std::move(graph),
                         [&](Graph part) { return observeProductsOf(std::move(part), weights); });
}

Graph observeConvolutions(Graph graph, Weights& weights, Histograms& histograms) {
  return replaceAtGrids(std::move(graph), weights, [&](Value x, uint32_t grid) {
    while (histograms.size() <= grid) histograms.emplace_back();
    return observed(x, [&histograms, grid](const Tensor& values) { histograms[grid].add(values); });
  });
}

Graph quantizeConvolutions(Graph graph, Weights& weights, const Histograms& histograms) {
  return replaceAtGrids(std::move(graph), weights, [&](Value x, uint32_t number) {
    if (histograms[number].isEmpty()) return x;
    const ByteGrid grid = histograms[number].bestGrid();
    const Value scale = x.builder().scalar(DType::Float32, grid.scale);
    const Value zeroPoint = x.builder().scalar(DType::Uint8, grid.zeroPoint);
    return emit("DequantizeLinear",
                {emit("QuantizeLinear", {x, scale, zeroPoint}), scale, zeroPoint});
  });
}

}  // namespace heddle::quantizing
