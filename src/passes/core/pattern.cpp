#include "passes/core/pattern.h"

#include <algorithm>
#include <cmath>

namespace heddle::pattern {

struct PatternNode {
  enum class Kind : uint8_t { Any, Constant, Number, Op, Result, AnyOf, ViewOf };

  Kind kind;
  std::string_view op;
  std::vector<Pattern> parts;
  double number = 0;
  size_t index = 0;
  NodeCondition condition = nullptr;
};

namespace {

using Kind = PatternNode::Kind;

Pattern make(PatternNode node, Parts parts = {}) {
  for (const Part& part : parts) node.parts.push_back(part.pattern);
  return std::make_shared<const PatternNode>(std::move(node));
}

bool isNumber(const ValueInfo& value, double number) {
  if (!value.isConstant() || value.constant.size() != 1 || value.type.dtype == DType::String) {
    return false;
  }
  // A float16 model's constants stay rounded after its arithmetic has been widened.
  const double actual = value.constant.doubleAt(0);
  return std::abs(actual - number) <= 1e-6 * std::abs(number) ||
         actual == Tensor::scalar(DType::Float16, number).doubleAt(0);
}

/// A depth-first search with backtracking. It recurses to the size of a pattern, never of a graph.
class Matcher {
 public:
  using Accept = FunctionRef<bool()>;

  explicit Matcher(const Graph& graph) : graph_(graph) {}

  /// Calls `accept` for each way in which the pattern matches, until it returns true.
  bool match(const PatternNode& pattern, ValueId value, Accept accept) {
    const auto bound = std::ranges::find(bindings_, &pattern, &Found::Binding::pattern);
    if (bound != bindings_.end()) return bound->value == value && accept();
    bindings_.push_back({&pattern, value});
    const bool matched = matchUnbound(pattern, value, accept);
    bindings_.pop_back();
    return matched;
  }

  // The rest is about the match that is being offered to `accept`.

  Found found() const { return {graph_, bindings_}; }

  /// The first node of the match that passes the test, or null.
  const Node* findNode(FunctionRef<bool(const Node&)> test) const {
    for (const auto& [pattern, value] : bindings_) {
      if (pattern != nullptr && pattern->kind != Kind::Op) continue;
      const Node* node = graph_.producer(value);
      if (test(*node)) return node;
    }
    return nullptr;
  }

  const Node* deferredNode() const {
    return findNode([&](const Node& node) { return producerOf(graph_, node.output()) == nullptr; });
  }

  /// A node that would still be needed after the match has been replaced, or null.
  const Node* sharedNode(const Uses& uses) const {
    const auto isInside = [&](NodeId id) {
      return findNode([&](const Node& node) { return &node == &graph_.node(id); }) != nullptr;
    };
    const auto isShared = [&](ValueId id) {
      return uses.isOutput(id) || !std::ranges::all_of(uses.readers(id), isInside);
    };
    const Node* last = graph_.producer(bindings_[0].value);
    return findNode([&](const Node& node) {
      return &node != last && std::ranges::any_of(node.outputs, isShared);
    });
  }

 private:
  bool matchUnbound(const PatternNode& pattern, ValueId value, Accept accept) {
    if (pattern.kind == Kind::Any) return accept();
    if (pattern.kind == Kind::AnyOf) {
      return std::ranges::any_of(pattern.parts,
                                 [&](const Pattern& part) { return match(*part, value, accept); });
    }
    if (value == kNoValue) return false;
    if (pattern.kind == Kind::Constant) return graph_.value(value).isConstant() && accept();
    if (pattern.kind == Kind::Number)
      return isNumber(graph_.value(value), pattern.number) && accept();
    if (pattern.kind == Kind::ViewOf) return matchBehindViews(*pattern.parts[0], value, accept);

    const Node* node = graph_.producer(value);
    if (node == nullptr || node->output(pattern.index) != value) return false;
    // A node is known by its first result, so that all of its results lead to the same binding.
    if (pattern.kind == Kind::Result) return match(*pattern.parts[0], node->output(), accept);
    if (!node->is(pattern.op) || node->inputs.size() > pattern.parts.size()) return false;
    if (pattern.condition != nullptr &&
        (producerOf(graph_, value) == nullptr || !pattern.condition(graph_, *node))) {
      return false;
    }
    const bool swappable = node->op->has(kCommutative) && pattern.parts.size() == 2;
    return matchOperands(pattern, *node, 0, false, accept) ||
           (swappable && matchOperands(pattern, *node, 0, true, accept));
  }

  /// Each view that it passes becomes a node of the match, bound to no pattern.
  bool matchBehindViews(const PatternNode& pattern, ValueId value, Accept accept) {
    const size_t count = bindings_.size();
    bool matched = match(pattern, value, accept);
    while (!matched) {
      const Node* view = graph_.producer(value);
      if (view == nullptr || !view->op->has(kView)) break;
      bindings_.push_back({nullptr, value});
      value = view->input(0);
      matched = match(pattern, value, accept);
    }
    while (bindings_.size() > count) bindings_.pop_back();
    return matched;
  }

  bool matchOperands(const PatternNode& pattern, const Node& node, size_t index, bool swapped,
                     Accept accept) {
    if (index == pattern.parts.size()) return !numberRaisesRank(node) && accept();
    return match(*pattern.parts[index], node.input(swapped ? 1 - index : index),
                 [&] { return matchOperands(pattern, node, index + 1, swapped, accept); });
  }

  bool numberRaisesRank(const Node& node) const {
    size_t ofNumbers = 0;
    size_t ofOthers = 0;
    for (const ValueId input : node.inputs) {
      if (input == kNoValue) continue;
      const bool isMatchedNumber =
          std::ranges::any_of(bindings_, [&](const Found::Binding& binding) {
            return binding.value == input && binding.pattern != nullptr &&
                   binding.pattern->kind == Kind::Number;
          });
      size_t& rank = isMatchedNumber ? ofNumbers : ofOthers;
      rank = std::max(rank, graph_.value(input).type.dims().size());
    }
    return ofNumbers > ofOthers;
  }

  const Graph& graph_;
  std::vector<Found::Binding> bindings_;
};

/// Tries the rules on one value after another, and keeps the report.
class RuleDriver {
 public:
  RuleDriver(Rewriter& rewriter, std::span<const Rule> rules, NearMisses* report)
      : rewriter_(rewriter), matcher_(rewriter.source()), rules_(rules), report_(report) {}

  Values visit(const Node& node) {
    Values results;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const Value replacement = replace(node, node.outputs[i]);
      if (!replacement) continue;
      // A copy of the node gives the results that no rule replaces.
      if (results.empty()) results = node.outputs.size() == 1 ? Values(1) : rewriter_.copy(node);
      results[i] = replacement;
    }
    return results;
  }

 private:
  Value replace(const Node& node, ValueId value) {
    for (const Rule& rule : rules_) {
      outcome_ = {};
      culprit_ = nullptr;
      if (matcher_.match(*rule.pattern, value, [&] { return offer(rule); })) {
        return outcome_.replacement;
      }
      if (report_ == nullptr || outcome_.reason == nullptr) continue;
      missed_.push_back(&node);
      reportNearMiss(report_, rule.name, node,
                     culprit_ != nullptr ? text("its ", culprit_->op->name, outcome_.reason)
                                         : outcome_.reason);
    }
    return {};
  }

  /// Offers the current match to its rule, and tells whether that replaced it.
  bool offer(const Rule& rule) {
    if (const Node* node = matcher_.deferredNode()) {
      return refuse(*node, " has an operand of unknown rank, or a parameter that is not constant");
    }
    if (const Node* node = rule.allowsSharing ? nullptr : matcher_.sharedNode(rewriter_.uses())) {
      return refuse(*node, " has a result that is also needed elsewhere");
    }
    Match match(matcher_.found(), rewriter_);
    Outcome outcome;
    try {
      outcome = rule.replace(match);
    } catch (const Deferral&) {
      outcome = decline("an operand has an unknown rank");
    }
    if (outcome.replacement || !hasDeclined()) {
      outcome_ = outcome;
      culprit_ = nullptr;
    }
    if (outcome.replacement) forgetMissesInsideMatch();
    return static_cast<bool>(outcome.replacement);
  }

  /// A pattern may match one value in several ways. The report gives the first reason of the rule
  /// itself, or else the driver's last.
  bool hasDeclined() const { return outcome_.reason != nullptr && culprit_ == nullptr; }

  bool refuse(const Node& culprit, const char* reason) {
    if (!hasDeclined()) {
      outcome_ = decline(reason);
      culprit_ = &culprit;
    }
    return false;
  }

  void forgetMissesInsideMatch() {
    for (ptrdiff_t i = std::ssize(missed_); i-- > 0;) {
      const auto missed = missed_.begin() + i;
      if (matcher_.findNode([&](const Node& node) { return &node == *missed; }) == nullptr)
        continue;
      report_->erase(report_->end() - (missed_.end() - missed));
      missed_.erase(missed);
    }
  }

  Rewriter& rewriter_;
  Matcher matcher_;
  std::span<const Rule> rules_;
  NearMisses* report_;
  /// The nodes of the report's last entries, which this driver has added. Their names would not do,
  /// since all parts of an expanded node have the same one.
  std::vector<const Node*> missed_;
  /// Of the rule that is being tried. The culprit is the node for which the driver refused it.
  Outcome outcome_;
  const Node* culprit_ = nullptr;
};

}  // namespace

Pattern any() { return make({Kind::Any}); }
Pattern constant() { return make({Kind::Constant}); }
Pattern number(double value) { return make({.kind = Kind::Number, .number = value}); }
Pattern op(std::string_view name, Parts inputs, NodeCondition condition) {
  return make({.kind = Kind::Op, .op = name, .condition = condition}, inputs);
}
Pattern result(const Pattern& node, size_t index) {
  return make({.kind = Kind::Result, .index = index}, {node});
}
Pattern anyOf(Parts alternatives) { return make({Kind::AnyOf}, alternatives); }
Pattern viewOf(const Pattern& x) { return make({Kind::ViewOf}, {x}); }

Pattern square(const Pattern& x) { return anyOf({op("Pow", {x, number(2)}), x * x}); }

Pattern operator+(const Pattern& a, const Pattern& b) { return op("Add", {a, b}); }
Pattern operator-(const Pattern& a, const Pattern& b) { return op("Sub", {a, b}); }
Pattern operator*(const Pattern& a, const Pattern& b) { return op("Mul", {a, b}); }
Pattern operator/(const Pattern& a, const Pattern& b) { return op("Div", {a, b}); }

ValueId Found::id(const Pattern& pattern) const {
  const auto binding = std::ranges::find(bindings_, pattern.get(), &Binding::pattern);
  return binding != bindings_.end() ? binding->value : kNoValue;
}

bool matches(const Graph& graph, ValueId value, const Pattern& pattern,
             FunctionRef<bool(const Found&)> accept) {
  Matcher matcher(graph);
  return matcher.match(*pattern, value, [&] {
    return matcher.deferredNode() == nullptr && accept(matcher.found());
  });
}

Graph applyRules(Graph graph, ListOf<Rule> rules, NearMisses* report) {
  // Deferred nodes are matched too, so that the report can name them.
  Rewriter rewriter(std::move(graph), Visits::AllNodes);
  RuleDriver driver(rewriter, rules, report);
  return rewriter.run([&](Rewriter&, const Node& node) { return driver.visit(node); });
}

}  // namespace heddle::pattern
