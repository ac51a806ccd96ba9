#include "runtime/input_conditions.h"

#include <algorithm>
#include <utility>

#include "graph/builder.h"

namespace heddle {
namespace {

bool holds(const Condition& condition, const InputConditions::SymbolValues& valueOf) {
  const int64_t a = condition.a.evaluate(valueOf);
  const int64_t b = condition.b.evaluate(valueOf);
  switch (condition.kind) {
    case Condition::Kind::AtLeast: return a >= b;
    case Condition::Kind::Stretches: return a == b || a == 1;
    case Condition::Kind::Broadcasts: return a == b || a == 1 || b == 1;
    case Condition::Kind::Equal:
    case Condition::Kind::AsNamed: break;
  }
  return a == b;
}

}  // namespace

bool InputConditions::Order::operator()(const Condition& x, const Condition& y) const {
  if (x.kind != y.kind) return x.kind < y.kind;
  return (x.a != y.a ? Dim::compare(x.a, y.a) : Dim::compare(x.b, y.b)) < 0;
}

void InputConditions::gather(const Graph& graph) {
  registry_ = graph.registry();
  for (const ValueId input : graph.inputs()) {
    for (const Dim& dim : graph.value(input).type.dims()) {
      if (const std::optional<SymbolId> symbol = dim.asSymbol()) inputSymbols_.insert(*symbol);
    }
  }

  for (const Node& node : graph.nodes()) {
    addSite(graph, node, Moment::BeforeRun);
    addSite(graph, node, Moment::AfterRun);
  }
}

void InputConditions::addSite(const Graph& graph, const Node& node, Moment moment) {
  Conditions fresh;
  for (const Condition& condition : node.conditions) {
    const bool isDue = moment == Moment::AfterRun || isKnown(condition, moment);
    if (isDue && known_.insert(condition).second) fresh.push_back(condition);
  }
  if (fresh.empty()) return;

  Site& site = sites_.emplace_back(node, std::vector<ValueInfo>(node.inputs.size()), moment);
  site.node.conditions = fresh;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == kNoValue) continue;
    ValueInfo& operand = site.operands[i] = graph.value(node.inputs[i]);
    operand.variable = nullptr;
    if (operand.constant.size() > kMaxContents) operand.constant = {};
  }
  if (node.output() != kNoValue) site.result = graph.value(node.output()).type;
}

void InputConditions::restrictTo(std::set<SymbolId> found) {
  foundSymbols_ = std::move(found);
  for (Site& site : sites_) {
    std::erase_if(site.node.conditions,
                  [&](const Condition& condition) { return !isKnown(condition, site.moment); });
  }
}

bool InputConditions::isKnown(const Dim& dim, Moment moment) const {
  const std::set<SymbolId>& symbols = moment == Moment::BeforeRun ? inputSymbols_ : foundSymbols_;
  bool all = true;
  dim.forEachSymbol([&](SymbolId symbol) { all = all && symbols.contains(symbol); });
  return all;
}

bool InputConditions::isKnown(const Condition& condition, Moment moment) const {
  return isKnown(condition.a, moment) && isKnown(condition.b, moment);
}

void InputConditions::check(Moment moment, const SymbolValues& valueOf) const {
  for (const Site& site : sites_) {
    if (site.moment != moment) continue;
    try {
      const auto isMet = [&](const Condition& condition) { return holds(condition, valueOf); };
      if (std::ranges::all_of(site.node.conditions, isMet)) continue;
    } catch (const Error&) {
      // A size that overflows or divides by zero is left to the step that computes it.
      continue;
    }
    inferAgain(site, valueOf);
  }
}

void InputConditions::inferAgain(const Site& site, const SymbolValues& valueOf) const {
  const auto settle = [&](std::optional<Dims>& dims) {
    if (!dims) return;
    for (Dim& dim : *dims) {
      if (isKnown(dim, site.moment)) dim = dim.evaluate(valueOf);
    }
  };

  Builder builder(*registry_);
  Values operands;
  for (ValueInfo operand : site.operands) {
    settle(operand.type.shape);
    settle(operand.contents);
    if (const std::optional<Ints> elements = operand.knownElements()) {
      operand.constant =
          Tensor::fromInts(operand.type.dtype, operand.type.fixedShape().value(), *elements);
    }
    operands.push_back(operand.type.dtype == DType::Undefined ? Value()
                       : operand.isConstant()                 ? builder.constant(operand.constant)
                                                              : builder.placeholder(operand.type));
  }
  const Value result = builder.addCopy(site.node, operands)[0];

  for (const Condition& condition : site.node.conditions) {
    if (condition.kind != Condition::Kind::AsNamed || holds(condition, valueOf)) continue;
    fail(ErrorCode::ShapeMismatch, site.node, ": it takes ", condition.b, " for one size, but the ",
         "feeds give it as ", condition.a.evaluate(valueOf), " and as ",
         condition.b.evaluate(valueOf), ". If that is meant, load the model with dims: { ",
         condition.b, ": null }");
  }

  // The operator accepts these sizes, as Concat does an empty operand of any. What was derived from
  // its inferred shape is then right only if the result still has that shape.
  ValueType inferred = site.result;
  settle(inferred.shape);
  const std::optional<Shape> expected = inferred.fixedShape();
  const std::optional<Shape> actual = expected ? result.info().type.fixedShape() : std::nullopt;
  if (actual && actual != expected) {
    fail(ErrorCode::ShapeMismatch, site.node, ": the result has the shape ", *actual, ", where ",
         site.result, " was inferred");
  }
}

}  // namespace heddle
