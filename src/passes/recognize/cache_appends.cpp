#include "passes/recognize/cache_appends.h"

#include <algorithm>

#include "graph/expressions.h"
#include "ops/nn/fused_attention.h"
#include "passes/core/pattern.h"
#include "passes/layout/permutation.h"
#include "passes/prepare/flags.h"

namespace heddle {
namespace {

using namespace pattern;

bool isAlongLength(const Graph& graph, const Node& node) {
  const int64_t axis = node.attributes.integer("axis");
  return graph.value(node.output()).type.dims().size() == 4 && (axis == 2 || axis == -2);
}

/// The two ways to put fresh rows after the past with standard operators.
struct Appends {
  Pattern past = any();
  Pattern fresh = any();

  Pattern concatenated = op("Concat", {past, fresh}, isAlongLength);

  // The other way is the expansion of an AppendToCache in which each sequence has its own start.
  // It clears the past from the starts on, may add rows of zeros, and scatters the fresh rows.
  Pattern starts = op("Max", {any(), number(0)});
  Pattern pastStarts = viewOf(starts);
  Pattern freshStarts = viewOf(starts);
  Pattern pastRows = viewOf(op("Range", {number(0), any(), number(1)}));
  Pattern freshRows = viewOf(op("Range", {number(0), any(), number(1)}));
  Pattern cleared = op("Where", {op("Less", {pastRows, pastStarts}), past, number(0)});
  Pattern growth = any();
  Pattern zerosShape = op("Concat", {any(), any(), growth, any()});
  Pattern grown = op("Concat", {cleared, op("Expand", {number(0), zerosShape})}, isAlongLength);
  Pattern scattered =
      op("ScatterElements",
         {anyOf({grown, cleared}), op("Expand", {freshStarts + freshRows, any()}), fresh},
         isAlongLength);

  /// Whether a match of `scattered` has the dtypes and the shapes of an append.
  bool scattersRows(const Found& m) const {
    const DType dtype = m.info(fresh).type.dtype;
    const std::span<const Dim> added = m.dims(fresh);
    const std::span<const Dim> kept = m.dims(past);
    if (m.node(scattered).attributes.string("reduction") != "none" || !isFloat(dtype) ||
        bitsOf(dtype) < 16 || m.info(starts).type.dtype != DType::Int64 ||
        m.dims(starts).size() != 1 || added.size() != 4 || kept.size() != 4) {
      return false;
    }
    const auto hasShape = [&](ValueId id, const Dims& shape) {
      return m.graph().value(id).type.shape == shape;
    };
    for (size_t axis = 0; axis < 4 && m.has(grown); ++axis) {
      const ValueId size = m.node(zerosShape).input(axis);
      if (size == kNoValue || !hasShape(size, {1})) return false;
    }
    // Batch sizes need only be named alike, since AppendToCache refuses any that differ.
    const Dims eachSequence{added[0].asNamed(), 1, 1, 1};
    const auto hasOneForEachSequence = [&](const Pattern& part) {
      return std::ranges::equal(m.dims(part), eachSequence, {}, &Dim::asNamed);
    };
    return kept[0].asNamed() == eachSequence[0] && kept[1] == added[1] && kept[3] == added[3] &&
           hasShape(m.id(pastRows), {kept[2], 1}) && hasShape(m.id(freshRows), {added[2], 1}) &&
           hasOneForEachSequence(pastStarts) && hasOneForEachSequence(freshStarts);
  }
};

const Appends& appends() {
  static const Appends kAppends;
  return kAppends;
}

/// Whether a cache is an input whose outermost axis is the length, transposed and perhaps widened.
bool isHeldLengthMajor(const Graph& graph, ValueId cache) {
  const Node* cast = producerOf(graph, cache, "Cast");
  if (cast != nullptr && graph.value(cast->input(0)).type.dtype == DType::Float16) {
    cache = cast->input(0);
  }
  const Node* transposition = producerOf(graph, cache, "Transpose");
  if (transposition == nullptr || !graph.value(transposition->input(0)).isInput()) return false;
  const Ints permutation = permutationOf(*transposition, 4);
  return permutation[2] == 0 && permutation[3] == 3;
}

Outcome appendConcatenated(Match& m) {
  const Appends& append = appends();
  if (!m.has(append.fresh)) return {};
  if (m.info(append.past).isInput() && !m.dims(append.past)[2].isConstant()) {
    return decline("each run copies the past; only state grows in place");
  }
  if (m.info(append.fresh).type.dtype != DType::Float32 ||
      !isHeldLengthMajor(m.graph(), m.id(append.past))) {
    return {};
  }
  return ops::appendToCache({m[append.past], m[append.fresh]});
}

Outcome appendScattered(Match& m) {
  const Appends& append = appends();
  if (!append.scattersRows(m)) return {};
  Value total = dimOf(m[append.past], 2);
  if (m.has(append.growth)) total = total + m[append.growth];
  return ops::appendToCache({m[append.past], m[append.fresh], m[append.starts], total});
}

ValueId beforeCopies(const Graph& graph, ValueId id) {
  for (const Node* node = nullptr; (node = graph.producer(id)) != nullptr;) {
    if (!node->is("Identity") && !(node->is("Concat") && node->inputs.size() == 1)) break;
    id = node->input(0);
  }
  return id;
}

/// If `present` is the keys or values that an attention operator gives, their past; else kNoValue.
ValueId pastOfAttention(const Graph& graph, ValueId present) {
  const Node* node = producerOf(graph, present);
  const size_t pastKey = node == nullptr                                 ? 0
                         : node->is("Attention")                         ? 4
                         : node->is("com.microsoft.GroupQueryAttention") ? 3
                         : node->is("com.microsoft.MultiHeadAttention")  ? 6
                                                                         : 0;
  if (pastKey == 0 || (present != node->output(1) && present != node->output(2))) return kNoValue;
  return node->input(present == node->output(1) ? pastKey : pastKey + 1);
}

}  // namespace

bool appendsToCache(const Graph& graph, ValueId input, ValueId output) {
  const std::span<const Dim> shape = graph.value(input).type.dims();
  if (shape.size() != 4 || shape[2].isConstant()) return false;
  const Appends& append = appends();
  const ValueId present = beforeCopies(graph, output);
  for (const BranchPorts& branch : branchesBetween(graph, input, present)) {
    if (appendsToCache(branch.graph, branch.input, branch.output)) return true;
  }
  const auto extendsInput = [&](const Found& m) {
    return beforeCopies(graph, m.id(append.past)) == input &&
           (m.has(append.concatenated) || append.scattersRows(m));
  };
  return beforeCopies(graph, pastOfAttention(graph, present)) == input ||
         matches(graph, present, anyOf({append.concatenated, append.scattered}), extendsInput);
}

bool skipsCache(const Graph& graph, ValueId input, ValueId output) {
  bool computes = false;
  bool skips = false;
  for (const BranchPorts& branch : branchesBetween(graph, input, beforeCopies(graph, output))) {
    if (Uses(branch.graph).readers(branch.input).empty()) {
      computes = true;
    } else {
      // A constant that several results share may be outside the branch.
      const ValueId result = beforeCopies(branch.graph, branch.output);
      const std::vector<ValueId>& inputs = branch.graph.inputs();
      const auto capture = std::ranges::find(inputs, result);
      const ValueInfo& given = capture == inputs.end()
                                   ? branch.graph.value(result)
                                   : graph.value(branch.captures[capture - inputs.begin()]);
      skips = isPlaceholderCache(given.constant);
    }
  }
  return computes && skips;
}

bool isPlaceholderCache(const Tensor& cache) { return cache.rank() == 4 && cache.dim(0) == 0; }

Graph recognizeCacheAppends(Graph graph, NearMisses* report) {
  // The layers of a decoder share the arithmetic that finds the rows.
  constexpr bool kAllowsSharing = true;
  return applyRules(std::move(graph),
                    {{"AppendToCache", appends().concatenated, appendConcatenated},
                     {"AppendToCache", appends().scattered, appendScattered, kAllowsSharing}},
                    report);
}

}  // namespace heddle
