#include "runtime/frame.h"

#include "base/element.h"
#include "graph/op_call.h"
#include "graph/op_def.h"
#include "runtime/feeding.h"

namespace heddle {
namespace {

using Home = PlanValue::Home;

}  // namespace

Frame::Frame(const Plan& plan) : plan_(plan), shapes_(plan), values_(plan.values.size()) {
  for (ValueId id = 0; id < values_.size(); ++id) {
    const PlanValue& value = plan.values[id];
    if (value.home == Home::Constant) values_[id] = value.constant;
    if (value.home == Home::Contents) {
      const Tensor& buffer =
          contents_.emplace_back(Tensor::zeros(value.type.dtype, shapes_.evaluateShape(id)));
      values_[id] = Tensor::borrow(buffer.dtype(), buffer.shape(), buffer.data());
    }
  }
  for (const Step& step : plan.steps) {
    StepState& state = steps_.emplace_back(step.kernel ? step.kernel() : nullptr);
    for (const ValueId id : step.node.inputs)
      state.operands.push_back(id != kNoValue ? &values_[id] : nullptr);
    for (const ValueId id : step.node.outputs) state.operands.push_back(&values_[id]);
  }
}

Operands Frame::operandsOf(size_t step) const {
  const std::span<Datum* const> all = steps_[step].operands;
  const size_t inputCount = plan_.steps[step].node.inputs.size();
  return {all.first(inputCount), all.subspan(inputCount), plan_.steps[step].endsOperand};
}

void Frame::feed(const Plan::Port& input, const Datum& datum) {
  const ValueType& type = plan_.values[input.value].type;
  if (!isOfKindAndDtype(datum, type)) failToFeed(input.name, type, datum);
  Tensor& tensor = (values_[input.value] = datum).tensor;
  if (type.shape && type.shape->empty() && tensor.size() == 1) tensor.setLayout(type.dtype, {});
  if (!shapes_.accept(input.value, tensor.shape())) {
    failToFeed(input.name, type, datum, shapes_.explainRefusal(input.value, tensor.shape()));
  }
  shapes_.record(input.value, tensor.shape());
}

void Frame::checkSizes(InputConditions::Moment moment) {
  ShapeBinder::Time& checkedAt = sizesCheckedAt_.at(static_cast<size_t>(moment));
  if (checkedAt == shapes_.now()) return;
  plan_.conditions.check(
      moment, [this](SymbolId symbol) { return shapes_.evaluate(plan_.symbols.at(symbol)); });
  checkedAt = shapes_.now();
}

void Frame::bindSegment(size_t first, Slots& slots) {
  StepState& head = steps_[first];
  if (plan_.steps[first].node.resolution == Resolution::Values) {
    head.boundAt = 0;
    bindStep(first, slots);
  }
  if (head.segmentBoundAt == shapes_.now()) return;
  size_t index = first;
  do {
    bindStep(index++, slots);
  } while (index < steps_.size() && !plan_.steps[index].startsSegment);
  head.segmentBoundAt = shapes_.now();
}

void Frame::bindStep(size_t index, Slots& slots) try {
  const Step& step = plan_.steps[index];
  const Node& node = step.node;
  StepState& state = steps_[index];
  bool stale = state.boundAt == 0;
  for (const ValueId input : node.inputs) {
    if (input == kNoValue) continue;
    refreshContents(input);
    stale = stale || shapes_.changedAt(input) > state.boundAt;
  }
  if (!stale) return;

  state.boundAt = 0;
  const bool byRule =
      node.resolution == Resolution::Shapes || node.resolution == Resolution::Values;
  const std::vector<ValueInfo> results = byRule ? runShapeRule(node) : std::vector<ValueInfo>();
  if (!step.allocatesResults) {
    state.idle = !state.kernel || !state.kernel->runsWhenEmpty();
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const ValueId id = node.outputs[i];
      const PlanValue& value = plan_.values[id];
      Tensor& tensor = values_[id].tensor;
      if (byRule) {
        tensor.setLayout(value.type.dtype, toInts(results[i].type.shape.value()).value());
      } else {
        tensor.setLayout(value.type.dtype, shapes_.evaluateShape(id));
      }
      acceptResult(id);
      if (value.home == Home::Slot) slots.expect(value.slot, tensor.bytes());
      state.idle = state.idle && tensor.size() == 0;
    }
    if (state.kernel && !state.idle) state.kernel->bind(operandsOf(index));
  }
  state.boundAt = shapes_.now();
} catch (const Error& error) {
  failAt(index, error);
}

std::vector<ValueInfo> Frame::runShapeRule(const Node& node) const {
  std::vector<ValueInfo> infos(node.inputs.size());
  std::vector<const ValueInfo*> operands(infos.size());
  for (size_t i = 0; i < infos.size(); ++i) {
    if (node.inputs[i] == kNoValue) continue;
    const PlanValue& value = plan_.values[node.inputs[i]];
    const Tensor& tensor = values_[node.inputs[i]].tensor;
    operands[i] = &infos[i];
    infos[i].type = value.type.isTensor() ? ValueType::of(tensor) : value.type;
    const bool readable = value.home == Home::Constant || value.home == Home::Contents ||
                          node.resolution == Resolution::Values;
    if (readable && value.type.isTensor() && tensor.data() != nullptr) infos[i].constant = tensor;
  }
  std::vector<ValueInfo> results;
  for (const ValueId output : node.outputs) results.push_back({.type = plan_.values[output].type});
  ShapeCall call(operands, node.attributes, results);
  node.op->shape(call);
  return results;
}

void Frame::acceptResult(ValueId id) {
  const Shape& shape = values_[id].tensor.shape();
  if (!shapes_.accept(id, shape)) {
    fail(ErrorCode::ShapeMismatch, "the result has the shape ", shape, ", where ",
         plan_.values[id].type, " was inferred");
  }
  shapes_.record(id, shape);
}

void Frame::refreshContents(ValueId id) {
  const std::vector<DimId>& contents = plan_.values[id].contents;
  const Tensor& tensor = values_[id].tensor;
  for (size_t i = 0; i < contents.size(); ++i) {
    const int64_t element = shapes_.evaluate(contents[i]);
    if (tensor.intAt(i) == element) continue;
    storeInt(tensor.dtype(), tensor.data(), i, element);
    shapes_.touch(id);
  }
}

void Frame::failAt(size_t step, const Error& error) const {
  const Node& node = plan_.steps[step].node;
  // A nested plan has named the node already, or one inside it.
  if (std::string_view(error.what()).starts_with(text(node))) throw error;
  std::vector<ValueInfo> infos(node.inputs.size());
  std::vector<const ValueInfo*> operands(infos.size());
  for (size_t i = 0; i < infos.size(); ++i) {
    if (node.inputs[i] == kNoValue || !values_[node.inputs[i]].isTensor()) continue;
    infos[i].type = ValueType::of(values_[node.inputs[i]].tensor);
    operands[i] = &infos[i];
  }
  fail(error.code(), node, ": ", error.what(), describeOperands(*node.op, operands));
}

}  // namespace heddle
