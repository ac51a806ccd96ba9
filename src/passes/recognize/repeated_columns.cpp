#include "passes/recognize/repeated_columns.h"

#include <algorithm>
#include <cstring>

#include "passes/core/rewriter.h"

namespace heddle::spellings {
namespace {

/// Looking at no more values keeps a pass linear. Exporters put fewer behind a table.
constexpr size_t kMostValues = 32;

/// The length of the last axis; 0 if that is not a constant.
int64_t rowLength(const Graph& graph, ValueId id) {
  const std::optional<Dims>& shape = graph.value(id).type.shape;
  if (shape && shape->empty()) return 1;
  return shape && shape->back().isConstant() ? shape->back().value() : 0;
}

/// Whether the node writes each row of its first operand twice, side by side.
bool doublesRows(const Graph& graph, const Node& node) {
  const bool repeats =
      node.is("Tile") || node.is("Expand") || (node.is("Concat") && node.input(0) == node.input(1));
  return repeats && rowLength(graph, node.output()) == 2 * rowLength(graph, node.input(0));
}

/// Whether each row of the node's result is a row of its first operand, forwards or backwards.
bool picksRows(const Graph& graph, const Node& node) {
  if (rowLength(graph, node.output()) != rowLength(graph, node.input(0))) return false;
  if (!node.is("Gather")) return node.is("Slice") || node.is("Expand") || node.is("Tile");
  const size_t rank = graph.value(node.input(0)).type.dims().size();
  return normalizeAxis(node.attributes.integer("axis"), rank) != rank - 1;
}

}  // namespace

bool RepeatedColumns::holdsInConstant(const Graph& graph, ValueId id, int64_t run) {
  if (std::ranges::count(proved_, Proved{id, run}) > 0) return true;
  const Tensor& table = graph.value(id).constant;
  if (table.dtype() == DType::String || bitsOf(table.dtype()) < 8) return false;
  const size_t bytes = static_cast<size_t>(run) * (bitsOf(table.dtype()) / 8);
  for (size_t at = 0; at < table.bytes(); at += 2 * bytes) {
    if (std::memcmp(table.data() + at, table.data() + at + bytes, bytes) != 0) return false;
  }
  proved_.push_back({id, run});
  return true;
}

bool RepeatedColumns::prove(const Graph& graph, ValueId table, int64_t run) {
  // The table has the property if all of these do. It is about the order of elements in memory, so
  // a view keeps it.
  std::vector<ValueId> needed{table};
  for (size_t i = 0; i < needed.size(); ++i) {
    if (i == kMostValues) return false;
    const ValueId id = needed[i];
    if (graph.value(id).isConstant()) {
      if (!holdsInConstant(graph, id, run)) return false;
      continue;
    }
    const Node* node = producerOf(graph, id);
    if (node == nullptr || node->inputs.empty() || node->op->has(kImpure)) return false;
    const int64_t length = rowLength(graph, id);
    const bool hasWholeRuns = length > 0 && length % (2 * run) == 0;
    if (node->op->has(kView) || (hasWholeRuns && picksRows(graph, *node))) {
      needed.push_back(node->input(0));
    } else if (hasWholeRuns && node->op->has(kElementwise)) {
      for (const ValueId input : node->inputs) {
        if (input == kNoValue || rowLength(graph, input) == 1) continue;
        if (rowLength(graph, input) != length) return false;
        needed.push_back(input);
      }
    } else if (length != 2 * run || !doublesRows(graph, *node)) {
      return false;
    }
  }
  return true;
}

}  // namespace heddle::spellings
