#include <algorithm>
#include <bit>

#include "graph/expressions.h"
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace heddle {
namespace {

bool readsQuantizedTable(const Graph& graph, const Node& node) {
  if (!node.is("Gather") || node.resolution == Resolution::Deferred) return false;
  const Node* table = graph.producer(node.input(0));
  const auto isConstant = [&](ValueId id) {
    return id == kNoValue || graph.value(id).isConstant();
  };
  if (table == nullptr || !table->is("DequantizeLinear") ||
      table->resolution != Resolution::Static || !std::ranges::all_of(table->inputs, isConstant)) {
    return false;
  }
  const Tensor& data = graph.value(table->input(0)).constant;
  const Tensor& scales = graph.value(table->input(1)).constant;
  const int64_t blockSize = table->attributes.integer("block_size");
  return (data.dtype() == DType::Int4 || data.dtype() == DType::Uint4) && scales.size() > 1 &&
         scales.dtype() == graph.value(node.output()).type.dtype && blockSize >= 16 &&
         blockSize <= (1 << 30) && std::has_single_bit(static_cast<uint64_t>(blockSize));
}

}  // namespace

Graph formWeightOnlyLookUps(Graph graph) {
  return rewriteWhere(std::move(graph), readsQuantizedTable,
                      [](Rewriter& rewriter, const Node& node) -> Values {
                        const Node& table = *rewriter.source().producer(node.input(0));
                        return {emit("com.microsoft.GatherBlockQuantized",
                                     {rewriter[table.input(0)], rewriter[node.input(1)],
                                      rewriter[table.input(1)], rewriter[table.input(2)]},
                                     {{"block_size", table.attributes.integer("block_size")},
                                      {"gather_axis", node.attributes.integer("axis")},
                                      {"quantize_axis", table.attributes.integer("axis")}})};
                      });
}

}  // namespace heddle
