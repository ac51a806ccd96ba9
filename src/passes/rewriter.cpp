#include "passes/rewriter.h"

#include <algorithm>

namespace heddle {

Rewriter::Rewriter(Graph source)
    : source_(std::move(source)),
      uses_(source_),
      builder_(*source_.registry()),
      replacements_(source_.values().size()),
      constants_(source_.values().size()),
      copied_(source_.values().size()) {
  for (const ValueId id : source_.inputs()) {
    replacements_[id] = builder_.input(source_.value(id).name, source_.value(id).type);
  }
}

Value Rewriter::operator[](ValueId old) {
  if (old == kNoValue) return {};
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
  // Most nodes of most passes come through untouched, and inference is what a pass's time goes on.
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
  if (constants_[old]) return &constants_[old];
  const ValueInfo& info = replacements_[old] ? replacements_[old].info() : source_.value(old);
  return info.isConstant() ? &info.constant : nullptr;
}

void Rewriter::replaceWithConstant(ValueId old, Tensor tensor) {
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
    if (input == kNoValue || uses_.isOutput(input) || uses_.readers(input).back() != id) continue;
    constants_[input] = {};
    source_.releaseConstant(input);
  }
}

Graph Rewriter::run(const Visitor& visit) {
  while (visitNext(visit)) {
  }
  return finish();
}

bool Rewriter::visitNext(const Visitor& visit) {
  if (next_ == source_.nodes().size()) return false;
  const NodeId id = next_++;
  const Node& node = source_.node(id);
  builder_.setNodeName(node.name);
  Values results;
  try {
    results = visit(*this, node);
  } catch (const Deferral&) {
    results.clear();
  }
  if (!constants_[node.output()]) {
    if (results.empty()) results = copy(node);
    for (size_t i = 0; i < node.outputs.size(); ++i) record(node.outputs[i], results.at(i));
  }
  if (releasing_) releaseConstantsOf(id);
  return true;
}

Graph Rewriter::finish() {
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

bool anyNode(const Graph& graph, const NodeTest& test) {
  return std::ranges::any_of(graph.nodes(), [&](const Node& node) { return test(graph, node); });
}

Graph rewriteWhere(Graph graph, const NodeTest& selects, const Rewriter::Visitor& visit) {
  if (!anyNode(graph, selects)) return graph;
  return rewrite(std::move(graph), [&](Rewriter& rewriter, const Node& node) {
    return selects(rewriter.source(), node) ? visit(rewriter, node) : Values();
  });
}

}  // namespace heddle
