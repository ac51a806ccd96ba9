// Dynamic quantisation turns a product into five nodes. In a decoder they become one again, which
// can be joined with its neighbours like any product, and which quantises a token by itself.
#include <algorithm>

#include "graph/expressions.h"
#include "ops/nn/fused_attention.h"
#include "passes/recognize/quantized_forms.h"
#include "webgpu/lower/lower.h"
#include "webgpu/lower/lowered_ops.h"

namespace heddle::webgpu {
namespace {

constexpr std::string_view kWholeProduct = "com.microsoft.DynamicQuantizeMatMul";

/// Whether a scale or a zero point is a constant with one element, or one for each column.
bool suitsColumns(const Tensor& parameter, int64_t columns) {
  return parameter && parameter.rank() <= 1 &&
         (parameter.size() == 1 || std::cmp_equal(parameter.size(), columns));
}

Value forEachColumn(Value parameter, int64_t columns) {
  if (!parameter) return {};
  std::vector<double> elements = parameter.info().constant.toDoubles();
  elements.resize(static_cast<size_t>(columns), elements[0]);
  return parameter.builder().constant(Tensor::fromDoubles(parameter.dtype(), {columns}, elements));
}

}  // namespace

Graph recognizeDynamicProducts(Graph graph, size_t maxBytes) {
  const auto appends = [](const Graph&, const Node& node) { return node.is(ops::kAppendToCache); };
  if (!anyNode(graph, appends)) return graph;

  using namespace pattern;
  const Pattern x = any();
  const Pattern weights = constant();
  const Pattern zeroPoints = any();
  const Pattern scales = constant();
  const Pattern bytes = op("DynamicQuantizeLinear", {x});
  const Pattern sums = op("MatMulInteger", {bytes, weights, result(bytes, 2), zeroPoints});
  const auto replace = [&](Match& m) -> Outcome {
    const Tensor& matrix = m.info(weights).constant;
    if (matrix.rank() != 2 || matrix.size() == 0 || matrix.bytes() > maxBytes ||
        m.dims(x).size() < 2 || m.dims(x).back() != matrix.dim(0) ||
        m.info(x).type.dtype != DType::Float32) {
      return {};
    }
    const int64_t columns = matrix.dim(1);
    if (!suitsColumns(m.info(scales).constant, columns) ||
        (m.has(zeroPoints) && !suitsColumns(m.info(zeroPoints).constant, columns))) {
      return {};
    }
    return emit(kWholeProduct, {m[x], m[weights], forEachColumn(m[scales], columns),
                                forEachColumn(unlessZero(m[zeroPoints]), columns)});
  };
  const Pattern product = op("Cast", {sums}) * (result(bytes, 1) * scales);
  return applyRules(std::move(graph), {{"DynamicProduct", product, replace, true}}, nullptr);
}

Graph packDynamicProducts(Graph graph) {
  return rewriteWhere(
      std::move(graph), [](const Graph&, const Node& node) { return node.is(kWholeProduct); },
      [](Rewriter& rewriter, const Node& node) {
        return Values{dynamicProduct(rewriter.inputsOf(node), {})};
      });
}

}  // namespace heddle::webgpu
