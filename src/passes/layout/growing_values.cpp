// A Concat along the outermost axis extends its first operand in place. Along any other axis it has
// to copy it, which in a loop takes quadratic time.
#include <algorithm>

#include "graph/expressions.h"
#include "ops/control/control_flow.h"
#include "passes/core/rewriter.h"
#include "passes/layout/permutation.h"
#include "passes/passes.h"

namespace heddle {
namespace {

using ops::kFirstCarried;

/// If the body only appends to a carried value and reads its shape, this is the permutation that
/// makes the growing axis outermost. It is empty if there is no need.
Ints growingFirst(const Graph& body, const Uses& uses, size_t carried, std::span<const Dim> shape) {
  const ValueId before = body.inputs()[kFirstCarried + carried];
  const ValueId after = body.outputs()[1 + carried].value;
  const Node* append = producerOf(body, after, "Concat");
  if (append == nullptr || append->input(0) != before) return {};
  const auto elementReaders = [&](ValueId id) {
    return std::ranges::count_if(uses.readers(id),
                                 [&](NodeId reader) { return !body.nodes()[reader].is("Shape"); });
  };
  const auto hasRank = [&](ValueId id) {
    return body.value(id).type.dims().size() == shape.size();
  };
  if (elementReaders(before) != 1 || elementReaders(after) != 0 || uses.isOutput(before) ||
      shape.empty() || !std::ranges::all_of(append->inputs, hasRank)) {
    return {};
  }
  const size_t axis = normalizeAxis(append->attributes.integer("axis"), shape.size());
  if (product(shape.first(axis)) == 1) return {};
  Ints permutation = allAxes(shape.size());
  std::swap(permutation[0], permutation[axis]);
  return permutation;
}

/// Each permutation is a swap, so it also leads back.
Value swapAxes(Value x, const Ints& permutation) {
  return permutation.empty() ? x : transposeOnce(x, permutation);
}

Values reorderCarried(Rewriter& rewriter, const Node& loop) {
  const Graph& body = *loop.attributes.graph("body");
  const Uses uses(body);
  std::vector<Ints> permutations(ops::carriedCount(loop.attributes));
  for (size_t i = 0; i < permutations.size(); ++i) {
    const ValueType& initial = rewriter.source().value(loop.input(kFirstCarried + i)).type;
    permutations[i] = growingFirst(body, uses, i, initial.dims());
  }
  if (std::ranges::all_of(permutations, &Ints::empty)) return {};

  Builder& builder = rewriter.builder();
  Values arguments = rewriter.inputsOf(loop);
  Values initial(permutations.size());
  for (size_t i = 0; i < initial.size(); ++i) {
    initial[i] = swapAxes(arguments[kFirstCarried + i], permutations[i]);
  }
  const auto step = [&](const Values& parameters) {
    std::ranges::copy(parameters, arguments.begin());
    for (size_t i = 0; i < permutations.size(); ++i) {
      arguments[kFirstCarried + i] = swapAxes(parameters[kFirstCarried + i], permutations[i]);
    }
    Values results = builder.inlineGraph(body, arguments);
    for (size_t i = 0; i < permutations.size(); ++i) {
      if (permutations[i].empty()) continue;
      Value& grown = results[1 + i];
      Values parts(grown.producer()->inputs.size());
      for (size_t j = 0; j < parts.size(); ++j) {
        parts[j] = swapAxes(grown.operand(j), permutations[i]);
      }
      builder.setNodeName(grown.producer()->name);
      grown = concat(parts, 0);
    }
    builder.setNodeName(loop.name);
    return results;
  };
  Values results = ops::makeLoop(builder, arguments[0], arguments[1], initial, step);
  for (size_t i = 0; i < permutations.size(); ++i) {
    results[i] = swapAxes(results[i], permutations[i]);
  }
  return results;
}

}  // namespace

Graph growAlongOutermostAxes(Graph graph) {
  const auto isLoop = [](const Graph&, const Node& node) { return node.is("Loop"); };
  return rewriteWhere(std::move(graph), isLoop, reorderCarried);
}

}  // namespace heddle
