#include <algorithm>

#include "passes/core/rewriter.h"
#include "passes/passes.h"

namespace heddle {

Graph foldWeightOnlyFilters(Graph graph, const Evaluator& evaluate) {
  const auto fold = [&](Rewriter& rewriter, const Node& node) -> Values {
    if (!node.is("DequantizeLinear")) return {};
    const Graph& source = rewriter.source();
    const auto isConstant = [&](ValueId id) {
      return id == kNoValue || source.value(id).isConstant();
    };
    const auto convolvesFloats = [&](NodeId id) {
      const Node& reader = source.node(id);
      if (reader.input(1) != node.output()) return false;
      // Only a Conv has a kernel for bytes.
      return reader.is("ConvTranspose") ||
             (reader.is("Conv") &&
              producerOf(source, reader.input(0), "DequantizeLinear") == nullptr);
    };
    if (!std::ranges::all_of(node.inputs, isConstant) || rewriter.uses().isOutput(node.output()) ||
        !std::ranges::all_of(rewriter.uses().readers(node.output()), convolvesFloats)) {
      return {};
    }
    Builder alone(*source.registry());
    Values operands;
    for (const ValueId id : node.inputs)
      operands.push_back(id != kNoValue ? alone.constant(source.value(id).constant) : Value());
    const std::vector<Datum> filters = evaluate(alone.build(alone.addCopy(node, operands)));
    return filters.empty() ? Values() : Values{rewriter.builder().constant(filters[0].tensor)};
  };
  return rewrite(std::move(graph), fold);
}

}  // namespace heddle
