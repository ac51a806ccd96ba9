#include "passes/core/rewriter.h"

#include <algorithm>
#include <utility>

namespace heddle {
namespace {

bool isVisited(const Node& node, Visits visits = Visits::InferredNodes) {
  return visits == Visits::AllNodes || node.resolution != Resolution::Deferred;
}

}  // namespace

Rewriter::Rewriter(Graph source, Visits visits)
    : source_(std::move(source)), visits_(visits), builder_(*source_.registry()) {}

const Uses& Rewriter::uses() const { return uses_ ? *uses_ : uses_.emplace(source_); }

Builder& Rewriter::builder() {
  startBuilding();
  return builder_;
}

void Rewriter::startBuilding() {
  if (std::exchange(building_, true)) return;
  const size_t count = source_.values().size();
  replacements_ = Values(count);
  constants_ = std::vector<Tensor>(count);
  copied_ = std::vector<bool>(count);
  for (const ValueId id : source_.inputs()) {
    replacements_[id] = builder_.input(source_.value(id).name, source_.value(id).type);
  }
  for (NodeId id = 0; id < next_; ++id) settle(id, {});
  if (next_ < source_.nodes().size()) builder_.setNodeName(source_.node(next_).name);
}

Value Rewriter::operator[](ValueId old) {
  if (old == kNoValue) return {};
  startBuilding();
  if (!replacements_[old]) {
    const Tensor* tensor = constant(old);
    record(old, tensor != nullptr ? builder_.constant(*tensor)
                                  : builder_.variable(source_.value(old).variable));
  }
  return replacements_[old];
}

Values Rewriter::inputsOf(const Node& node) {
  Values inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId input : node.inputs) inputs.push_back((*this)[input]);
  return inputs;
}

Values Rewriter::copy(const Node& node, const Values& inputs) {
  startBuilding();
  // Inference takes most of a pass's time, so it is skipped for a node whose operands are the same.
  const bool unchanged = !copied_[node.output()] &&
                         std::ranges::equal(node.inputs, inputs, [this](ValueId old, Value value) {
                           return knowsTheSame(old, value);
                         });
  copied_[node.output()] = true;
  return unchanged ? builder_.addUnchanged(source_, node, inputs) : builder_.addCopy(node, inputs);
}

bool Rewriter::knowsTheSame(ValueId old, Value value) const {
  if (old == kNoValue || !value) return old == kNoValue && !value;
  const ValueInfo& before = source_.value(old);
  const ValueInfo& after = value.info();
  return before.type == after.type && before.contents == after.contents &&
         before.isConstant() == after.isConstant() &&
         (before.contents || before.constant.identity() == after.constant.identity());
}

const Tensor* Rewriter::constant(ValueId old) const {
  if (old == kNoValue) return nullptr;
  if (building_ && constants_[old]) return &constants_[old];
  const ValueInfo& info =
      building_ && replacements_[old] ? replacements_[old].info() : source_.value(old);
  return info.isConstant() ? &info.constant : nullptr;
}

void Rewriter::replaceWithConstant(ValueId old, Tensor tensor) {
  startBuilding();
  constants_[old] = std::move(tensor);
  releasing_ = true;
}

void Rewriter::record(ValueId old, Value replacement) {
  replacements_[old] = replacement;
  noteRenamedSizes(source_.value(old).type, replacement.type());
  if (source_.value(old).isWidened) builder_.markWidened(replacement);
  const std::string& name = source_.value(old).name;
  if (!name.empty() && replacement.info().name.empty() && !replacement.info().isInput()) {
    builder_.passOnName(replacement, name);
  }
}

void Rewriter::noteRenamedSizes(const ValueType& before, const ValueType& after) {
  if (!before.shape || !after.shape || before.shape->size() != after.shape->size()) return;
  for (size_t axis = 0; axis < before.shape->size(); ++axis) {
    const std::optional<SymbolId> old = (*before.shape)[axis].asSymbol();
    const std::optional<SymbolId> now = (*after.shape)[axis].asSymbol();
    if (old && now && *old < *now) source_.renamedSizes().emplace(*old, *now);
  }
}

void Rewriter::releaseConstantsOf(NodeId id) {
  for (const ValueId input : source_.node(id).inputs) {
    if (input == kNoValue || uses().isOutput(input) || uses().readers(input).back() != id) continue;
    constants_[input] = {};
    source_.releaseConstant(input);
  }
}

void Rewriter::settle(NodeId id, Values results) {
  const Node& node = source_.node(id);
  if (!constants_[node.output()]) {
    if (results.empty()) results = copy(node);
    for (size_t i = 0; i < node.outputs.size(); ++i) record(node.outputs[i], results.at(i));
  }
  if (releasing_) releaseConstantsOf(id);
}

Graph Rewriter::run(Visitor visit) {
  while (visitNext(visit)) {
  }
  return finish();
}

bool Rewriter::visitNext(Visitor visit) {
  if (next_ == source_.nodes().size()) return false;
  const Node& node = source_.node(next_);
  if (building_) builder_.setNodeName(node.name);
  Values results;
  try {
    if (isVisited(node, visits_)) results = visit(*this, node);
  } catch (const Deferral&) {
    results.clear();
  }
  if (building_) settle(next_, std::move(results));
  ++next_;
  return true;
}

Graph Rewriter::finish() {
  if (!building_) return std::move(source_);
  std::vector<GraphOutput> outputs = source_.outputs();
  for (GraphOutput& output : outputs) output.value = (*this)[output.value].id();
  for (const auto& [variable, value] : source_.assignments())
    builder_.assign(variable, (*this)[value]);
  Graph result = builder_.build(std::move(outputs));
  result.renamedSizes() = std::move(source_.renamedSizes());
#ifndef NDEBUG
  verify(result);
#endif
  return result;
}

const Node* producerOf(const Graph& graph, ValueId id) {
  const Node* node = graph.producer(id);
  return node != nullptr && isVisited(*node) ? node : nullptr;
}

const Node* producerOf(Value value) {
  return value ? producerOf(value.builder().graph(), value.id()) : nullptr;
}

const Node* producerOf(const Graph& graph, ValueId id, std::string_view op) {
  const Node* node = producerOf(graph, id);
  return node != nullptr && node->is(op) ? node : nullptr;
}

const Node* producerOf(Value value, std::string_view op) {
  return value ? producerOf(value.builder().graph(), value.id(), op) : nullptr;
}

bool anyNode(const Graph& graph, NodeTest test, Visits visits) {
  return std::ranges::any_of(graph.nodes(), [&](const Node& node) {
    return isVisited(node, visits) && test(graph, node);
  });
}

Graph rewrite(Graph graph, Rewriter::Visitor visit, Visits visits) {
  return Rewriter(std::move(graph), visits).run(visit);
}

Graph rewriteWhere(Graph graph, NodeTest selects, Rewriter::Visitor visit, Visits visits) {
  const auto visitSelected = [&](Rewriter& rewriter, const Node& node) {
    return selects(rewriter.source(), node) ? visit(rewriter, node) : Values();
  };
  return rewrite(std::move(graph), visitSelected, visits);
}

}  // namespace heddle
