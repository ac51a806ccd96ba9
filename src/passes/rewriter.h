// The driver of every pass: walks a graph in order and builds a new one from it.
//
// Types are inferred afresh for each new node, so what one rewrite reveals is known to the next.
// A rewrite never removes anything: nodes that the outputs no longer need are left behind.
#pragma once

#include <functional>
#include <vector>

#include "graph/builder.h"

namespace heddle {

class Rewriter {
 public:
  /// Returns the values that replace the node's results, or none to keep the node. Throwing
  /// Deferral, as asking for an unknown rank does, keeps it too.
  using Visitor = std::function<Values(Rewriter&, const Node&)>;

  explicit Rewriter(Graph source);

  const Graph& source() const { return source_; }
  const Uses& uses() const { return uses_; }
  Builder& builder() { return builder_; }

  /// The new graph's value for one of the source that has been passed. kNoValue gives an omitted
  /// one.
  Value operator[](ValueId old);
  Values inputsOf(const Node& node);

  /// Adds the node as it is, or on other operands, and returns its results.
  Values copy(const Node& node) { return copy(node, inputsOf(node)); }
  Values copy(const Node& node, const Values& inputs);

  /// The elements of a source value if it is a constant, or has been replaced by one; else null.
  const Tensor* constant(ValueId old) const;

  /// Replaces a result of the node being visited, which then needs no other replacement. The
  /// constant enters the new graph only if something there reads it, and is freed once the last
  /// reader has been visited.
  void replaceWithConstant(ValueId old, Tensor tensor);

  /// Visits each node, and returns the new graph. The rewriter is spent.
  Graph run(const Visitor& visit);

  /// The same in parts: visits the next node, or gives false if it is time to finish.
  bool visitNext(const Visitor& visit);
  Graph finish();

 private:
  bool knowsTheSame(ValueId old, Value value) const;
  void record(ValueId old, Value replacement);
  void noteRenamedSizes(const ValueType& before, const ValueType& after);
  void releaseConstantsOf(NodeId id);

  Graph source_;
  Uses uses_;
  Builder builder_;
  std::vector<Value> replacements_;
  std::vector<Tensor> constants_;
  std::vector<bool> copied_;
  bool releasing_ = false;
  NodeId next_ = 0;
};

using NodeTest = std::function<bool(const Graph&, const Node&)>;

/// Rebuilding a graph costs far more than looking at it, so a pass first asks if it has any work.
bool anyNode(const Graph& graph, const NodeTest& test);

inline Graph rewrite(Graph graph, const Rewriter::Visitor& visit) {
  return Rewriter(std::move(graph)).run(visit);
}

/// Visits only the nodes that `selects` picks. A graph that has none is returned as it is.
Graph rewriteWhere(Graph graph, const NodeTest& selects, const Rewriter::Visitor& visit);

}  // namespace heddle
