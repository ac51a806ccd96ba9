#include <algorithm>

#include "graph/expressions.h"
#include "passes/core/rewriter.h"
#include "passes/passes.h"

namespace heddle {
namespace {

bool isPacked(DType dtype) { return bitsOf(dtype) < 8; }

DType widerThan(DType dtype) { return isFloat(dtype) ? DType::Float32 : DType::Int8; }

// Each narrow value keeps a narrow replacement, for outputs and for operators that need their exact
// dtypes. The others read its wide form, so the cast between two of them is left unread.
class Widener {
 public:
  explicit Widener(size_t valueCount) : wide_(valueCount), computedWide_(valueCount) {}

  Values visit(Rewriter& rewriter, const Node& node) {
    const Graph& graph = rewriter.source();
    const bool hasWideOperand = std::ranges::any_of(
        node.inputs, [&](ValueId input) { return input != kNoValue && computedWide_[input]; });
    const bool moves = node.op->has(kMovesData);
    const bool widensHalves =
        moves || node.is("Cast") ? hasWideOperand : !node.op->has(kExactDtypes);
    const bool widensPacked = moves && !node.op->has(kView) && !node.op->has(kExactDtypes);

    Values inputs = rewriter.inputsOf(node);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i] || !inputs[i].type().isTensor()) continue;
      const DType dtype = inputs[i].dtype();
      if (isHalfFloat(dtype) ? widensHalves : isPacked(dtype) && widensPacked) {
        Value& wide = wide_[node.inputs[i]];
        if (!wide) wide = cast(inputs[i], widerThan(dtype));
        inputs[i] = wide;
      }
    }

    Values results = rewriter.copy(node, inputs);
    for (size_t i = 0; i < results.size(); ++i) {
      const DType dtype = graph.value(node.outputs[i]).type.dtype;
      if (results[i].dtype() == dtype) continue;
      wide_[node.outputs[i]] = results[i];
      computedWide_[node.outputs[i]] = isHalfFloat(dtype);
      if (dtype == DType::Float16) rewriter.builder().markWidened(results[i]);
      results[i] = cast(results[i], dtype);
    }
    return results;
  }

 private:
  Values wide_;
  /// Data movement stays narrow, and so half the size, unless that would round a computed value.
  std::vector<bool> computedWide_;
};

}  // namespace

Graph widenNarrowTypes(Graph graph) {
  const bool hasNarrow = std::ranges::any_of(graph.values(), [](const ValueInfo& value) {
    return isHalfFloat(value.type.dtype) || isPacked(value.type.dtype);
  });
  if (!hasNarrow) return graph;
  Widener widener(graph.values().size());
  const auto widen = [&](Rewriter& rewriter, const Node& node) {
    return widener.visit(rewriter, node);
  };
  return rewrite(std::move(graph), widen, Visits::AllNodes);
}

}  // namespace heddle
