#include "graph/graph.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "graph/op_def.h"

namespace heddle {

void failForMissingInput(const ValueInfo& input) {
  if (input.name.empty()) {
    fail(ErrorCode::InvalidArgument, "a variable of a loop's body is used outside that body");
  }
  fail(ErrorCode::MissingInput, "the input \"", input.name, "\" is missing: expected ", input.type);
}

bool Node::fitsAsNamed() const {
  const auto holds = [](const Condition& c) { return c.a.asNamed() == c.b.asNamed(); };
  return resolution == Resolution::Static ||
         (resolution == Resolution::Shapes && !conditions.empty() &&
          std::ranges::all_of(conditions, holds));
}

bool Node::is(std::string_view opName) const { return op->name == opName && !op->has(kCustom); }

std::vector<const Graph*> subgraphsOf(const Node& node) {
  std::vector<const Graph*> subgraphs;
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* graph = attribute.as<GraphRef>()) subgraphs.push_back(graph->get());
  }
  return subgraphs;
}

bool hasSubgraph(const Node& node) { return !subgraphsOf(node).empty(); }

void appendText(std::string& out, const Node& node) {
  out += text(node.op->name, " node \"", node.name, "\"");
}

const Node* Graph::producer(ValueId id) const {
  const NodeId producer = id != kNoValue ? values_[id].producer : kNoNode;
  return producer != kNoNode ? &nodes_[producer] : nullptr;
}

std::vector<ValueId> Graph::roots() const {
  std::vector<ValueId> roots;
  for (const GraphOutput& output : outputs_) roots.push_back(output.value);
  for (const Assignment& assignment : assignments_) roots.push_back(assignment.value);
  return roots;
}

void Graph::declareShape(const std::string& output, Dims shape) {
  declaredShapes_[output] = std::move(shape);
}

ValueType Graph::describedType(const GraphOutput& output) const {
  ValueType type = value(output.value).type;
  const auto found = declaredShapes_.find(output.name);
  if (found == declaredShapes_.end() || !type.isTensor()) return type;
  const Dims& declared = found->second;
  if (!type.shape) type.shape = declared;
  Dims& shape = *type.shape;
  for (size_t i = 0; i < shape.size() && shape.size() == declared.size(); ++i) {
    const bool anonymous = !shape[i].isConstant() && shape[i].name().empty();
    if (anonymous && !declared[i].name().empty()) shape[i] = declared[i];
  }
  return type;
}

ValueId Graph::find(std::string_view name) const {
  for (const GraphOutput& output : outputs_) {
    if (output.name == name) return output.value;
  }
  for (ValueId id = 0; id < values_.size() && !name.empty(); ++id) {
    if (values_[id].name == name) return id;
  }
  return kNoValue;
}

std::vector<bool> Graph::valuesNeededFor(std::span<const GraphOutput> outputs,
                                         std::span<const ValueId> cuts) const {
  std::vector<bool> isCut(values_.size());
  for (const ValueId cut : cuts) isCut[cut] = true;
  std::vector<bool> needed(values_.size());
  for (const GraphOutput& output : outputs) needed[output.value] = true;
  for (const Assignment& assignment : assignments_) needed[assignment.value] = true;
  // A value's operands come before it, so one sweep backwards finds them all.
  for (auto id = static_cast<ValueId>(values_.size()); id-- > 0;) {
    if (!needed[id] || isCut[id] || values_[id].producer == kNoNode) continue;
    const Node& node = nodes_[values_[id].producer];
    for (const ValueId input : node.inputs) {
      if (input != kNoValue) needed[input] = true;
    }
  }
  return needed;
}

std::vector<ValueId> Graph::inputsNeededFor(std::span<const GraphOutput> outputs,
                                            std::span<const ValueId> cuts) const {
  const std::vector<bool> needed = valuesNeededFor(outputs, cuts);
  std::vector<ValueId> inputs = inputs_;
  std::erase_if(inputs, [&](ValueId id) { return !needed[id]; });
  return inputs;
}

Uses::Uses(const Graph& graph)
    : starts_(graph.values().size() + 1), isOutput_(graph.values().size()) {
  for (const ValueId root : graph.roots()) isOutput_[root] = true;
  for (const Node& node : graph.nodes()) {
    for (const ValueId input : node.inputs) {
      if (input != kNoValue) ++starts_[input];
    }
  }
  // Each list is filled from its end, which leaves starts_ at the beginnings.
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  readers_.resize(starts_.back());
  for (auto id = static_cast<NodeId>(graph.nodes().size()); id-- > 0;) {
    for (const ValueId input : graph.node(id).inputs) {
      if (input != kNoValue) readers_[--starts_[input]] = id;
    }
  }
}

std::span<const NodeId> Uses::readers(ValueId id) const {
  return std::span(readers_).subspan(starts_[id], starts_[id + 1] - starts_[id]);
}

NodeId Uses::onlyReader(ValueId id) const {
  const std::span<const NodeId> nodes = readers(id);
  return !isOutput(id) && !nodes.empty() && nodes.front() == nodes.back() ? nodes.front() : kNoNode;
}

}  // namespace heddle
