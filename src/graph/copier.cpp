#include "graph/copier.h"

#include <set>

namespace heddle {

Value GraphCopier::copy(ValueId original) {
  // Values are numbered in an order in which they can be computed, and the copies keep it.
  std::set<ValueId> needed;
  std::vector<ValueId> pending{original};
  while (!pending.empty()) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (id == kNoValue || copies_.contains(id) || !needed.insert(id).second) continue;
    if (const Node* node = source_.producer(id)) {
      pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
    }
  }

  for (const ValueId id : needed) {
    if (copies_.contains(id)) continue;
    const ValueInfo& value = source_.value(id);
    if (value.isInput()) failForMissingInput(value);
    if (value.producer == kNoNode) {
      record(id,
             value.variable ? target_.variable(value.variable) : target_.constant(value.constant));
      continue;
    }
    const Node& node = source_.node(value.producer);
    Values operands;
    for (const ValueId input : node.inputs) {
      // Builder::supersede may give a node a constant that is numbered after it.
      if (input != kNoValue && !copies_.contains(input)) copy(input);
      operands.push_back(input != kNoValue ? copies_[input] : Value());
    }
    const Values results = target_.addCopy(node, operands);
    for (size_t i = 0; i < results.size(); ++i) record(node.outputs[i], results[i]);
  }
  return copies_[original];
}

void GraphCopier::copyAssignments() {
  for (const auto& [variable, value] : source_.assignments()) target_.assign(variable, copy(value));
}

Values GraphCopier::copyAll() {
  Values outputs;
  for (const GraphOutput& output : source_.outputs()) outputs.push_back(copy(output.value));
  copyAssignments();
  return outputs;
}

void GraphCopier::record(ValueId original, Value value) {
  if (copies_.emplace(original, value).second && keepNames_) {
    target_.setName(value, source_.value(original).name);
  }
}

}  // namespace heddle
