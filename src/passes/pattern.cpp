#include "passes/pattern.h"

#include <algorithm>
#include <cmath>

namespace heddle::pattern {

struct PatternNode {
  enum class Kind : uint8_t { Any, Constant, Number, Op, AnyOf };

  Kind kind;
  std::string_view op;
  std::vector<Pattern> parts;
  double number = 0;
};

namespace {

using Kind = PatternNode::Kind;

Pattern make(PatternNode node) { return std::make_shared<const PatternNode>(std::move(node)); }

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
  using Accept = std::function<bool()>;

  Matcher(const Graph& graph, const Uses& uses) : graph_(graph), uses_(uses) {}

  std::span<const Match::Binding> bindings() const { return bindings_; }

  /// Calls `accept` for each way in which the pattern matches, until it returns true.
  bool match(const PatternNode& pattern, ValueId value, const Accept& accept) {
    const auto bound = std::ranges::find(bindings_, &pattern, &Match::Binding::pattern);
    if (bound != bindings_.end()) return bound->value == value && accept();
    bindings_.push_back({&pattern, value});
    const bool matched = matchUnbound(pattern, value, accept);
    bindings_.pop_back();
    return matched;
  }

  /// Whether replacing the root would leave every other node of the match unneeded.
  bool isSelfContained() const {
    const auto isInside = [&](NodeId id) {
      return std::ranges::any_of(bindings_, [&](const Match::Binding& binding) {
        return binding.pattern->kind == Kind::Op && graph_.value(binding.value).producer == id;
      });
    };
    return std::ranges::all_of(bindings_, [&](const Match::Binding& binding) {
      if (binding.pattern->kind != Kind::Op || binding.value == bindings_[0].value) return true;
      return std::ranges::all_of(graph_.producer(binding.value)->outputs, [&](ValueId inner) {
        return !uses_.isOutput(inner) && std::ranges::all_of(uses_.readers(inner), isInside);
      });
    });
  }

 private:
  bool matchUnbound(const PatternNode& pattern, ValueId value, const Accept& accept) {
    if (pattern.kind == Kind::Any) return accept();
    if (pattern.kind == Kind::AnyOf) {
      return std::ranges::any_of(pattern.parts,
                                 [&](const Pattern& part) { return match(*part, value, accept); });
    }
    if (value == kNoValue) return false;
    if (pattern.kind == Kind::Constant) return graph_.value(value).isConstant() && accept();
    if (pattern.kind == Kind::Number)
      return isNumber(graph_.value(value), pattern.number) && accept();

    const Node* node = graph_.producer(value);
    if (node == nullptr || !node->is(pattern.op) || node->output() != value ||
        node->resolution == Resolution::Deferred || node->inputs.size() > pattern.parts.size()) {
      return false;
    }
    const bool swappable = node->op->has(kCommutative) && pattern.parts.size() == 2;
    return matchOperands(pattern, *node, 0, false, accept) ||
           (swappable && matchOperands(pattern, *node, 0, true, accept));
  }

  bool matchOperands(const PatternNode& pattern, const Node& node, size_t index, bool swapped,
                     const Accept& accept) {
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
          std::ranges::any_of(bindings_, [&](const Match::Binding& binding) {
            return binding.value == input && binding.pattern->kind == Kind::Number;
          });
      size_t& rank = isMatchedNumber ? ofNumbers : ofOthers;
      rank = std::max(rank, graph_.value(input).type.dims().size());
    }
    return ofNumbers > ofOthers;
  }

  const Graph& graph_;
  const Uses& uses_;
  std::vector<Match::Binding> bindings_;
};

}  // namespace

Pattern any() { return make({Kind::Any}); }
Pattern constant() { return make({Kind::Constant}); }
Pattern number(double value) { return make({.kind = Kind::Number, .number = value}); }
Pattern op(std::string_view name, std::vector<Pattern> inputs) {
  return make({Kind::Op, name, std::move(inputs)});
}
Pattern anyOf(std::vector<Pattern> alternatives) {
  return make({Kind::AnyOf, {}, std::move(alternatives)});
}

Pattern square(const Pattern& x) { return anyOf({op("Pow", {x, number(2)}), x * x}); }

Pattern operator+(const Pattern& a, const Pattern& b) { return op("Add", {a, b}); }
Pattern operator-(const Pattern& a, const Pattern& b) { return op("Sub", {a, b}); }
Pattern operator*(const Pattern& a, const Pattern& b) { return op("Mul", {a, b}); }
Pattern operator/(const Pattern& a, const Pattern& b) { return op("Div", {a, b}); }

ValueId Match::id(const Pattern& pattern) const {
  const auto binding = std::ranges::find(bindings_, pattern.get(), &Binding::pattern);
  return binding != bindings_.end() ? binding->value : kNoValue;
}

Graph applyRules(Graph graph, std::span<const Rule> rules) {
  // Matching costs less than rebuilding the graph, which most sets of rules have no cause to do.
  std::vector<bool> matched(graph.values().size());
  const Uses uses(graph);
  Matcher scout(graph, uses);
  for (const Node& node : graph.nodes()) {
    matched[node.output()] =
        node.outputs.size() == 1 && std::ranges::any_of(rules, [&](const Rule& rule) {
          return scout.match(*rule.pattern, node.output(), [&] { return scout.isSelfContained(); });
        });
  }
  if (std::ranges::count(matched, true) == 0) return graph;

  return rewrite(std::move(graph), [&](Rewriter& rewriter, const Node& node) -> Values {
    if (!matched[node.output()]) return {};
    Matcher matcher(rewriter.source(), rewriter.uses());
    Value replacement;
    for (const Rule& rule : rules) {
      const bool applied = matcher.match(*rule.pattern, node.output(), [&] {
        if (!matcher.isSelfContained()) return false;
        Match match(rewriter, matcher.bindings());
        replacement = rule.replace(match);
        return static_cast<bool>(replacement);
      });
      if (applied) return {replacement};
    }
    return {};
  });
}

}  // namespace heddle::pattern
