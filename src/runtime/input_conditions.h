// Refuses inputs whose sizes the graph, as it was written, does not allow.
//
// A step checks its own operands, but compiling expands, fuses and drops nodes, and their demands
// would go with them. So the distinct conditions are set aside first. They only filter: a node
// whose condition is false is inferred again, and its own rule gives the error.
#pragma once

#include <functional>
#include <set>
#include <vector>

#include "graph/graph.h"

namespace heddle {

class InputConditions {
 public:
  using SymbolValues = std::function<int64_t(SymbolId)>;

  /// Adds those of a graph. Every graph given has the same inputs.
  void gather(const Graph& graph);

  /// Ends the gathering. Drops the conditions on sizes that are not among those that a run finds.
  void restrictTo(std::set<SymbolId> found);

  /// When a condition can be evaluated. A size that depends on data is known only after a run.
  enum class Moment : uint8_t { BeforeRun, AfterRun };

  /// Fails as the builder would have, had it known these sizes. Allocates nothing if all is well.
  void check(Moment moment, const SymbolValues& valueOf) const;

 private:
  struct Order {
    bool operator()(const Condition& x, const Condition& y) const;
  };

  /// A node, with the conditions that no earlier one has.
  struct Site {
    Node node;
    /// Without their weights. An omitted one has no dtype.
    std::vector<ValueInfo> operands;
    Moment moment;
    /// The first result's type.
    ValueType result = {};
  };

  void addSite(const Graph& graph, const Node& node, Moment moment);
  bool isKnown(const Dim& dim, Moment moment) const;
  bool isKnown(const Condition& condition, Moment moment) const;
  void inferAgain(const Site& site, const SymbolValues& valueOf) const;

  const OpRegistry* registry_ = nullptr;
  std::set<SymbolId> inputSymbols_;
  std::set<SymbolId> foundSymbols_;
  std::set<Condition, Order> known_;
  std::vector<Site> sites_;
};

}  // namespace heddle
