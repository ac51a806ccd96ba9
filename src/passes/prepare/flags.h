// A flag is a bool input that chooses the branch of an If, as `use_cache_branch` does in a merged
// decoder. Passes see one graph at a time, so they would miss whatever crosses the edge of that If.
#pragma once

#include "graph/builder.h"

namespace heddle {

/// Builder::inlineGraph, which also replaces each If whose condition is a constant argument by the
/// branch that is taken.
Values inlineSpecialized(Builder& builder, const Graph& graph, const Values& arguments);

/// The flag whose Ifs are nearly the whole graph, or kNoValue. They hold most of its nodes and all
/// of its weights, so that compiling the rest once for each branch costs no memory.
ValueId findFlag(const Graph& graph);

/// If there is such a flag, makes the graph a single If, whose branches are the whole graph for
/// each value of the flag. Other flags stay as they are, so there are never more than two plans.
/// The branches share their weights.
Graph specializeOnFlag(Graph graph);

/// One branch of an If, with the values in it that stand for an operand and for a result of the If.
struct BranchPorts {
  const Graph& graph;
  ValueId input;
  ValueId output;
  /// The operands of the If, for each input of the branch.
  std::span<const ValueId> captures;
};

/// Both branches of the If on that flag which reads `input` and gives `output`, or else none.
std::vector<BranchPorts> branchesBetween(const Graph& graph, ValueId input, ValueId output);

}  // namespace heddle
