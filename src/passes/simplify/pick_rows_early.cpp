#include <algorithm>
#include <functional>
#include <map>
#include <ranges>

#include "graph/expressions.h"
#include "passes/core/rewriter.h"
#include "passes/passes.h"

namespace heddle {
namespace {

/// Rows lie along the last axis but one.
constexpr int64_t kRowAxis = -2;

/// How many rows a value has. A vector has one, which it gives to all.
Dim rowsOf(const Graph& graph, ValueId id) {
  const std::span<const Dim> dims = graph.value(id).type.dims();
  return dims.size() < 2 ? Dim(1) : dims[dims.size() - 2];
}

bool picksOneRow(const Graph& graph, const Node& node) {
  if (!node.is("Gather") || !graph.value(node.input(1)).isConstant()) return false;
  const Tensor& index = graph.value(node.input(1)).constant;
  const size_t rank = graph.value(node.input(0)).type.dims().size();
  return index.size() == 1 && index.rank() <= 1 && rank >= 2 &&
         normalizeAxis(node.attributes.integer("axis"), rank) == rank - 2;
}

bool multipliesByMatrix(const Graph& graph, const Node& node) {
  return node.is("com.microsoft.MatMulNBits") ||
         (node.is("MatMul") && graph.value(node.input(1)).type.dims().size() == 2);
}

bool normalizesRows(const Graph& graph, const Node& node) {
  if (!node.is("LayerNormalization") && !node.is("RMSNormalization")) return false;
  const size_t rank = graph.value(node.output()).type.dims().size();
  return normalizeAxis(node.attributes.integer("axis"), rank) == rank - 1;
}

/// If each row of a node's result follows from the same row of some float32 operands, and from the
/// whole of the others, gives the positions of the former. Otherwise it is empty.
std::vector<size_t> rowOperandsOf(const Graph& graph, const Node& node) {
  if (node.resolution != Resolution::Static || node.outputs.size() != 1) return {};
  const bool multiplies = multipliesByMatrix(graph, node);
  if (!multiplies && !node.op->has(kElementwise) && !normalizesRows(graph, node)) return {};
  std::vector<size_t> positions;
  for (size_t i = 0; i < (multiplies ? 1 : node.inputs.size()); ++i) {
    const ValueId id = node.inputs[i];
    if (id == kNoValue) continue;
    const ValueType& type = graph.value(id).type;
    if (!type.shape) return {};
    if (rowsOf(graph, id) == 1) continue;
    if (rowsOf(graph, id) != rowsOf(graph, node.output()) || type.dtype != DType::Float32)
      return {};
    positions.push_back(i);
  }
  return positions;
}

/// The nodes of whose results nothing is read but the row that is picked from `picked`, last first.
std::vector<const Node*> nodesReadForOneRow(const Rewriter& rewriter, ValueId picked) {
  const Graph& graph = rewriter.source();
  std::vector<const Node*> found;
  // For each node, how many reads of its result need only that row.
  std::map<NodeId, size_t, std::greater<>> reads;
  const auto read = [&](ValueId id) {
    if (const NodeId producer = graph.value(id).producer; producer != kNoNode) ++reads[producer];
  };
  read(picked);
  // Producers come earlier in the graph, so they join the map behind the node being judged.
  for (const auto& [id, count] : reads) {
    const Node& node = graph.node(id);
    const std::vector<size_t> operands = rowOperandsOf(graph, node);
    if (operands.empty() || rewriter.uses().isOutput(node.output()) ||
        rewriter.uses().readers(node.output()).size() != count) {
      continue;
    }
    found.push_back(&node);
    for (const size_t i : operands) read(node.inputs[i]);
  }
  return found;
}

Values pickEarly(Rewriter& rewriter, const Node& pick) {
  const Graph& graph = rewriter.source();
  const std::vector<const Node*> nodes = nodesReadForOneRow(rewriter, pick.input(0));
  const auto multiplies = [&](const Node* node) { return multipliesByMatrix(graph, *node); };
  if (std::ranges::none_of(nodes, multiplies)) return {};

  Builder& builder = rewriter.builder();
  const Value index = builder.ints({graph.value(pick.input(1)).constant.intAt(0)});
  std::map<ValueId, Value> rows;
  for (const Node* node : std::views::reverse(nodes)) {
    Values operands = rewriter.inputsOf(*node);
    for (const size_t i : rowOperandsOf(graph, *node)) {
      Value& row = rows[node->inputs[i]];
      if (!row) row = gather(operands[i], index, kRowAxis);
      operands[i] = row;
    }
    rows[node->output()] = builder.addCopy(*node, operands).front();
  }
  const Value row = rows[pick.input(0)];
  return {graph.value(pick.input(1)).constant.rank() == 0 ? squeeze(row, {kRowAxis}) : row};
}

}  // namespace

Graph pickRowsEarly(Graph graph) { return rewriteWhere(std::move(graph), picksOneRow, pickEarly); }

}  // namespace heddle
