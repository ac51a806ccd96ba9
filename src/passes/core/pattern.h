// Patterns that read like the arithmetic they match, and the driver that applies rules made of
// them. docs/adding-a-fusion.md is the guide.
//
//   const Pattern x = any();
//   Rule{"Swish", x * op("Sigmoid", {x}), [=](Match& m) { return emit("Swish", {m[x]}); }}
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/list.h"
#include "passes/core/near_miss.h"
#include "passes/core/rewriter.h"

namespace heddle::pattern {

/// Matches a value. A pattern that occurs twice matches the same value both times.
using Pattern = std::shared_ptr<const struct PatternNode>;

/// A pattern in a braced list of them. It only refers to the pattern, since a copy of each would
/// add much code to every rule.
struct Part {
  Part(const Pattern& part) : pattern(part) {}
  const Pattern& pattern;
};
using Parts = std::initializer_list<Part>;

/// A further condition on a node, such as the value of an attribute. A node that fails it is not
/// what the rule is about, so it is no near miss. A deferred node fails it without being asked.
using NodeCondition = bool (*)(const Graph&, const Node&);

/// Any value, an omitted operand included.
Pattern any();
Pattern constant();
/// A constant of one element that is `value`, to the precision of float32 or of a narrower dtype.
/// Its rank may not be above that of the operand beside it, so it never changes a result's shape.
Pattern number(double value);
/// The first result of a built-in operator. Operands beyond those listed must be omitted; those of
/// a commutative operator match in either order.
Pattern op(std::string_view name, Parts inputs, NodeCondition condition = nullptr);
/// Another result of the node that `node` matches, such as the second half of a Split.
Pattern result(const Pattern& node, size_t index);
/// The first alternative that matches.
Pattern anyOf(Parts alternatives);
/// `x` itself, or `x` after any number of views such as Reshape and Unsqueeze.
Pattern viewOf(const Pattern& x);

/// x * x, or x to the power of 2.
Pattern square(const Pattern& x);

Pattern operator+(const Pattern& a, const Pattern& b);
Pattern operator-(const Pattern& a, const Pattern& b);
Pattern operator*(const Pattern& a, const Pattern& b);
Pattern operator/(const Pattern& a, const Pattern& b);

/// The values and nodes that the parts of a pattern matched, in the graph that was searched.
class Found {
 public:
  struct Binding {
    const PatternNode* pattern;
    ValueId value;
  };

  Found(const Graph& graph, std::span<const Binding> bindings)
      : graph_(graph), bindings_(bindings) {}

  /// False for an omitted operand, and for a part of an alternative that was not taken.
  bool has(const Pattern& pattern) const { return id(pattern) != kNoValue; }

  ValueId id(const Pattern& pattern) const;
  const ValueInfo& info(const Pattern& pattern) const { return graph_.value(id(pattern)); }
  /// Empty if the rank is unknown. Compare dimensions only with others of the same graph.
  std::span<const Dim> dims(const Pattern& pattern) const { return info(pattern).type.dims(); }
  const Node& node(const Pattern& pattern) const { return *graph_.producer(id(pattern)); }

  const Graph& graph() const { return graph_; }

 private:
  const Graph& graph_;
  std::span<const Binding> bindings_;
};

/// Asks about a graph without rewriting it: whether `value` matches the pattern, with no deferred
/// node, in some way that `accept` agrees to.
bool matches(const Graph& graph, ValueId value, const Pattern& pattern,
             FunctionRef<bool(const Found&)> accept);

/// What a rule is given: what was found in the source graph, and the means to build the new one.
class Match : public Found {
 public:
  Match(const Found& found, Rewriter& rewriter) : Found(found), rewriter_(rewriter) {}

  /// The value in the new graph, for any part of the pattern but the results of its last node.
  Value operator[](const Pattern& pattern) const { return rewriter_[id(pattern)]; }

  Rewriter& rewriter() const { return rewriter_; }
  Builder& builder() const { return rewriter_.builder(); }

 private:
  Rewriter& rewriter_;
};

/// What a rule returns: the value that replaces its match, or `decline(reason)`. An empty outcome
/// declines without a report, for a match that turns out to be something else altogether.
struct Outcome {
  Outcome(Value value = {}) : replacement(value) {}

  Value replacement;
  const char* reason = nullptr;
};

/// The reason is for the model's author: a few words, in lower case, on what is in the way.
inline Outcome decline(const char* reason) {
  Outcome outcome;
  outcome.reason = reason;
  return outcome;
}

struct Rule {
  /// For the report of near misses.
  std::string_view name;
  Pattern pattern;
  /// Builds the replacement. It checks every attribute and broadcast that it relies on.
  std::function<Outcome(Match&)> replace;
  /// Whether the rule applies even if something else reads a value inside the match. The nodes that
  /// compute that value then stay, so this suits only what is cheap or will be replaced as well.
  bool allowsSharing = false;
};

using Rules = std::vector<Rule>;

/// Replaces each value by the first rule that matches and does not decline. The driver refuses a
/// match that holds a deferred node, or whose inner values are outputs or are read outside it.
/// Rules see the graph as it was, so one that needs another's result belongs in a later call.
///
/// `report`, unless it is null, gains an entry for each rule that matched a value and was declined
/// or refused, unless another match replaced that value.
Graph applyRules(Graph graph, ListOf<Rule> rules, NearMisses* report);

}  // namespace heddle::pattern
