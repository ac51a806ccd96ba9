#include "generate/survey.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "graph/op_def.h"

namespace heddle::generate {
namespace {

bool isAnyOf(const Node& node, std::string_view names) {
  return !node.op->has(kCustom) && listsWord(names, node.op->name);
}

constexpr std::string_view kComparisons = "Less LessOrEqual Greater GreaterOrEqual";

/// Whether the node is of a kind that makes or applies a causal mask.
bool mayMask(const Graph& graph, const Node& node) {
  if (node.is("Slice")) {
    // GPT-2 cuts its mask out of a stored triangle.
    const ValueType& type = graph.value(node.input(0)).type;
    return type.dims().size() == 4 && type.fixedShape() && bitsOf(type.dtype) == 8;
  }
  for (const std::string_view flag : {"causal", "is_causal", "unidirectional"}) {
    if (node.attributes.integerOr(flag, 0) != 0) return true;
  }
  return node.is("Trilu") || isAnyOf(node, kComparisons);
}

/// Whether an operator of those names gives the value, or what it is a view of.
bool comesFrom(const Graph& graph, ValueId id, std::string_view names) {
  const Node* node = graph.producer(id);
  while (node != nullptr && node->op->has(kView)) node = graph.producer(node->input(0));
  return node != nullptr && isAnyOf(*node, names);
}

/// Whether the graph finds the keys whose positions are greater than each query's. That is a whole
/// causal mask, although T5 adds a triangle to it when it is traced with several tokens.
bool comparesPositions(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [&](const Node& node) {
    return node.is("Greater") && comesFrom(graph, node.input(0), "Range") &&
           comesFrom(graph, node.input(1), "Range");
  });
}

/// Like mayMask, but true when in doubt.
bool mayHideLaterTokens(const Graph& graph, const Node& node) {
  if (node.op->has(kCustom) || !subgraphsOf(node).empty()) return true;
  if (isAnyOf(node, "Slice Gather")) {
    // A stored triangle may have any dtype and rank.
    const ValueType& type = graph.value(node.input(0)).type;
    const std::span<const Dim> dims = type.dims();
    return dims.size() >= 2 && type.fixedShape() && dims.back() != 1 &&
           dims.back() == dims[dims.size() - 2];
  }
  // A comparison with a fixed number orders two tokens only if it is of their distance.
  if (isAnyOf(node, kComparisons) && graph.value(node.input(1)).isConstant())
    return comesFrom(graph, node.input(0), "Add Sub");
  return mayMask(graph, node);
}

/// Whether the node weighs each of any number of tokens against each.
bool attends(const Graph& graph, const Node& node) {
  if (!node.is("Softmax"))
    return isAnyOf(node, "Attention com.microsoft.Attention com.microsoft.MultiHeadAttention");
  const std::span<const Dim> dims = graph.value(node.output()).type.dims();
  return dims.size() >= 3 && !dims.back().isConstant() && !dims[dims.size() - 2].isConstant();
}

size_t countMaskingNodes(const Graph& graph) {
  size_t count = 0;
  for (const Node& node : graph.nodes()) count += mayMask(graph, node) ? 1 : 0;
  return count;
}

constexpr int64_t kNoTable = INT64_MAX;

/// Whether an integer is computed from sizes that are free.
bool followsLength(const ValueInfo& value) { return value.contents && !value.knownElements(); }

/// The size of one axis of an operand, if that is a table with a fixed shape.
int64_t tableRows(const Graph& graph, ValueId id, int64_t axis) {
  if (id == kNoValue) return kNoTable;
  const ValueType& type = graph.value(id).type;
  const std::optional<Shape> shape = type.fixedShape();
  if (!shape || shape->size() < 2) return kNoTable;
  return (*shape)[normalizeAxis(axis, shape->size())];
}

/// The rows of the table that a node looks positions up in, or cuts the sequence's rows from.
int64_t rowsByPosition(const Graph& graph, const Node& node) {
  const auto rows = [&](size_t input, int64_t axis = 0) {
    return tableRows(graph, node.input(input), axis);
  };
  if (node.is("com.microsoft.GroupQueryAttention")) return rows(7);
  if (isAnyOf(node, "com.microsoft.RotaryEmbedding com.microsoft.MRotaryEmbedding")) return rows(2);
  if (node.is("RotaryEmbedding") && node.input(3) != kNoValue) return rows(1);
  if (!node.is("Slice") || node.input(3) == kNoValue || !graph.value(node.input(0)).isConstant())
    return kNoTable;
  const std::optional<Ints> axes = graph.value(node.input(3)).knownElements();
  const bool cutsToLength = followsLength(graph.value(node.input(2))) && axes && axes->size() == 1;
  return cutsToLength ? rows(0, axes->front()) : kNoTable;
}

}  // namespace

bool hasCausalMask(const Graph& graph) { return countMaskingNodes(graph) > 0; }

bool masksInBothBranches(const Graph& model) {
  return std::ranges::all_of(model.nodes(), [&](const Node& node) {
    if (!node.is("If") || !model.value(node.input(0)).isInput()) return true;
    const Graph& cached = *node.attributes.graph("then_branch");
    return comparesPositions(cached) ||
           countMaskingNodes(cached) >= countMaskingNodes(*node.attributes.graph("else_branch"));
  });
}

bool attendsBothWays(const Graph& graph) {
  bool hasAttention = false;
  for (const Node& node : graph.nodes()) {
    if (mayHideLaterTokens(graph, node)) return false;
    hasAttention = hasAttention || attends(graph, node);
  }
  return hasAttention;
}

int64_t countPositions(const Graph& graph, std::span<const ValueId> positions) {
  // For each value that holds positions, the small number that has been added to them. OPT and
  // BART add 2.
  constexpr int64_t kMaxOffset = 64;
  constexpr int64_t kNoPositions = -1;
  Ints offsets(graph.values().size(), kNoPositions);
  for (const ValueId id : positions) offsets[id] = 0;

  int64_t count = kNoTable;
  for (const Node& node : graph.nodes()) {
    if (node.inputs.empty() || node.input(0) == kNoValue || node.output() == kNoValue) continue;
    count = std::min(count, rowsByPosition(graph, node));
    const int64_t first = offsets[node.input(0)];
    int64_t& offset = offsets[node.output()];
    if (node.is("Range")) {
      if (followsLength(graph.value(node.input(1)))) offset = 0;
    } else if (node.op->has(kView) || isAnyOf(node, "Cast Expand Tile")) {
      offset = first;
    } else if (node.is("Add") && first != kNoPositions) {
      const std::optional<Ints> added = graph.value(node.input(1)).knownElements();
      offset = first +
               (added && added->size() == 1 ? std::clamp<int64_t>((*added)[0], 0, kMaxOffset) : 0);
    } else if (node.is("Gather") && offsets[node.input(1)] != kNoPositions &&
               graph.value(node.input(0)).isConstant()) {
      const int64_t rows = tableRows(graph, node.input(0), node.attributes.integer("axis"));
      if (rows != kNoTable) count = std::min(count, rows - offsets[node.input(1)]);
    }
  }
  return count;
}

int64_t countEmbeddings(const Graph& graph, ValueId ids) {
  std::vector<bool> holdsIds(graph.values().size());
  holdsIds[ids] = true;
  for (const Node& node : graph.nodes()) {
    if (node.inputs.empty() || node.input(0) == kNoValue || node.output() == kNoValue) continue;
    if (node.op->has(kView) || node.is("Cast")) {
      holdsIds[node.output()] = holdsIds[node.input(0)];
    } else if (node.is("Gather") && holdsIds[node.input(1)]) {
      const int64_t rows = tableRows(graph, node.input(0), node.attributes.integer("axis"));
      if (rows != kNoTable) return rows;
    }
  }
  return 0;
}

}  // namespace heddle::generate
