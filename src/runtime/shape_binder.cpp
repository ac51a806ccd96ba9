#include "runtime/shape_binder.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace heddle {

ShapeBinder::ShapeBinder(const Plan& plan)
    : plan_(plan), dims_(plan.dims.size()), values_(plan.values.size()) {}

int64_t ShapeBinder::evaluate(DimId id) {
  const PlanDim& dim = plan_.dims[id];
  DimState& state = dims_[id];
  if (dim.source == kNoValue && state.version != version_) {
    state.value = dim.expression.evaluate(
        [this](SymbolId symbol) { return dims_[plan_.symbols.at(symbol)].value; });
    state.version = version_;
  }
  return state.value;
}

const Shape& ShapeBinder::evaluateShape(ValueId id) {
  scratch_.clear();
  for (const DimId dim : plan_.values[id].shape) scratch_.push_back(evaluate(dim));
  return scratch_;
}

bool ShapeBinder::accept(ValueId id, const Shape& shape) {
  const PlanValue& value = plan_.values[id];
  if (!value.type.shape) return true;
  if (value.shape.size() != shape.size()) return false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const DimId dim = value.shape[axis];
    if (plan_.dims[dim].source != id || plan_.dims[dim].axis != axis) {
      if (evaluate(dim) != shape[axis]) return false;
    } else if (std::exchange(dims_[dim].value, shape[axis]) != shape[axis]) {
      ++version_;
    }
  }
  return true;
}

void ShapeBinder::record(ValueId id, const Shape& shape) {
  ValueState& value = values_[id];
  if (value.changedAt != 0 && value.shape == shape) return;
  value.shape = shape;
  touch(id);
}

std::string ShapeBinder::explainRefusal(ValueId id, const Shape& shape) {
  const std::vector<DimId>& expected = plan_.values[id].shape;
  if (expected.size() != shape.size()) return {};
  const auto differing =
      std::ranges::mismatch(expected, shape, {}, [this](DimId dim) { return evaluate(dim); }).in1;
  const PlanDim& dim = plan_.dims[*differing];
  const auto source = std::ranges::find(plan_.inputs, dim.source, &Plan::Port::value);
  if (source == plan_.inputs.end()) return {};
  return text(", where ", dim.expression, " is ", evaluate(*differing), " as ",
              dim.source == id ? text("on axis ", dim.axis) : text("in \"", source->name, "\""),
              ". If the two may differ, give them different names");
}

}  // namespace heddle
