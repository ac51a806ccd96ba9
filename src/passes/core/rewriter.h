// The driver of every pass: walks a graph in order and builds a new one from it.
//
// Types are inferred afresh for each new node, so what one rewrite reveals is known to the next.
// A rewrite never removes anything: nodes that the outputs no longer need are left behind.
//
// Building costs far more than looking, so it starts only when a visitor first asks for something
// of the new graph. A pass that finds no work gets its source back.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "graph/builder.h"
#include "passes/passes.h"

namespace heddle {

/// Which nodes a pass is shown. Nothing is known of a deferred node's operands, not even that they
/// are valid, so most passes never see one, and it is copied as it is.
enum class Visits : uint8_t { InferredNodes, AllNodes };

class Rewriter {
 public:
  /// Returns the values that replace the node's results, or none to keep the node. Throwing
  /// Deferral, as asking for an unknown rank does, keeps it too.
  using Visitor = FunctionRef<Values(Rewriter&, const Node&)>;

  explicit Rewriter(Graph source, Visits visits = Visits::InferredNodes);

  const Graph& source() const { return source_; }
  const Uses& uses() const;
  Builder& builder();

  /// The new graph's value for a source value that comes before the node being visited. kNoValue
  /// gives an omitted one.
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

  /// Starts the new graph, if that has not happened yet, with copies of the nodes visited so far.
  /// A pass calls this itself only to drop what is unneeded even if it replaces nothing.
  void startBuilding();

  /// Visits each node, and returns the new graph. The rewriter is spent.
  Graph run(Visitor visit);

  /// The same in parts: visits the next node, or gives false if it is time to finish.
  bool visitNext(Visitor visit);
  Graph finish();

 private:
  /// Records the results of a node: those given, or else those of a copy.
  void settle(NodeId id, Values results);
  bool knowsTheSame(ValueId old, Value value) const;
  void record(ValueId old, Value replacement);
  void noteRenamedSizes(const ValueType& before, const ValueType& after);
  void releaseConstantsOf(NodeId id);

  Graph source_;
  Visits visits_;
  mutable std::optional<Uses> uses_;
  Builder builder_;
  std::vector<Value> replacements_;
  std::vector<Tensor> constants_;
  std::vector<bool> copied_;
  bool building_ = false;
  bool releasing_ = false;
  NodeId next_ = 0;
};

/// The node that computes a value, for a pass that looks behind an operand. It is null for an
/// input, a constant and an omitted operand, and for a deferred node, which a pass has to leave
/// alone.
const Node* producerOf(const Graph& graph, ValueId id);
const Node* producerOf(Value value);
/// The same if that node is the operator `op`, and otherwise null.
const Node* producerOf(const Graph& graph, ValueId id, std::string_view op);
const Node* producerOf(Value value, std::string_view op);

/// For a pass that builds at every node that it visits, and so first asks if it has any work.
bool anyNode(const Graph& graph, NodeTest test, Visits visits = Visits::InferredNodes);

Graph rewrite(Graph graph, Rewriter::Visitor visit, Visits visits = Visits::InferredNodes);

/// Visits only the nodes that `selects` picks.
Graph rewriteWhere(Graph graph, NodeTest selects, Rewriter::Visitor visit,
                   Visits visits = Visits::InferredNodes);

}  // namespace heddle
