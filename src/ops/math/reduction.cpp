// Reductions over sets of axes, the position of an extreme, and running sums and products.

#include "ops/math/reduction.h"

#include <algorithm>
#include <limits>

#include "graph/expressions.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {

constexpr std::string_view kNumericSignature = "data:N, axes?:index! -> reduced:N";
constexpr std::string_view kReduceAttributes = "keepdims:int=1, noop_with_empty_axes:int=0";

Ints axesOf(const OpCall& call) {
  return reducedAxes(call.has(1) ? call.ints(1) : Ints(), call.rank(), call.attributes);
}

Dims reducedShape(const OpCall& call, const Ints& axes) {
  Dims shape;
  for (size_t axis = 0; axis < call.rank(); ++axis) {
    if (std::ranges::count(axes, static_cast<int64_t>(axis)) == 0) {
      shape.push_back(call.shape()[axis]);
    } else if (call.attributes.flag("keepdims")) {
      shape.emplace_back(1);
    }
  }
  return shape;
}

void reduceShape(ShapeCall& call) { call.setShape(reducedShape(call, axesOf(call))); }

void extremeShape(ShapeCall& call) {
  const DType dtype = call.dtype();
  if (dtype == DType::String ||
      (dtype != DType::Bool && bitsOf(dtype) < (isFloat(dtype) ? 16 : 8))) {
    fail(ErrorCode::Unsupported, "elements of ", dtype, " cannot be compared");
  }
  reduceShape(call);
}

/// Exported models count elements as the product of a shape.
void productShape(ShapeCall& call) {
  reduceShape(call);
  if (call.contents(0) && axesOf(call).size() == call.rank()) {
    call.setContents({product(*call.contents(0))});
  }
}

void argShape(ShapeCall& call) {
  const size_t axis = call.axis();
  Dims shape = reducedShape(call, {static_cast<int64_t>(axis)});
  const Dim& length = call.shape()[axis];
  if (length.lowerBound() < 1) {
    call.expectAtLeast(length, minimum(product(shape), 1), "the length of the axis");
  }
  call.setShape(std::move(shape));
}

void cumulativeShape(ShapeCall& call) {
  call.expectEqual(product(call.shape(1)), 1, "the number of axes and 1");
  if (const Tensor* axis = call.values(1); axis != nullptr && axis->size() == 1) {
    normalizeAxis(axis->intAt(0), call.rank());
  }
  call.setShape(call.shape());
}

/// The sum of `terms` over the node's axes.
Value sum(const Expansion& call, Value terms) {
  return reduce("ReduceSum", terms, axesOf(call), call.attributes.flag("keepdims"));
}

Value logSumExp(const Expansion& call, Value x) {
  const Ints axes = axesOf(call);
  const Value peak = reduce("ReduceMax", x, axes, true);
  // Subtracting an infinite peak would make NaN of a result that is that infinity.
  const Value shift = where(less(abs(peak), std::numeric_limits<double>::infinity()), peak, 0);
  const Value kept = log(reduce("ReduceSum", exp(x - shift), axes, true)) + shift;
  return call.attributes.flag("keepdims") || axes.empty() ? kept : squeeze(kept, axes);
}

using Formula = Value (*)(const Expansion& call, Value x);

/// A formula that is `real` takes integers as float64, and its result is truncated.
void addComposite(OpRegistry& registry, const char* name, bool real, Formula formula) {
  registry.add({.name = name,
                .signature = kNumericSignature,
                .attributes = kReduceAttributes,
                .expand = [=](Expansion& call) -> Values {
                  const DType working =
                      real && isInteger(call.dtype()) ? DType::Float64 : call.dtype();
                  return {cast(formula(call, cast(call[0], working)), call.dtype())};
                }});
}

}  // namespace

Ints reducedAxes(const Ints& listed, size_t rank, const Attributes& attributes) {
  if (listed.empty() && !attributes.flag("noop_with_empty_axes")) {
    return allAxes(rank);
  }
  return normalizeAxes(listed, rank);
}

void addReductionOps(OpRegistry& registry) {
  for (const char* name : {"ReduceSum", "ReduceMean"}) {
    registry.add({.name = name,
                  .signature = kNumericSignature,
                  .attributes = kReduceAttributes,
                  .shape = reduceShape});
  }
  registry.add({.name = "ReduceProd",
                .signature = kNumericSignature,
                .attributes = kReduceAttributes,
                .shape = productShape});
  for (const char* name : {"ReduceMax", "ReduceMin"}) {
    registry.add({.name = name,
                  .signature = "data:T, axes?:index! -> reduced:T",
                  .attributes = kReduceAttributes,
                  .shape = extremeShape});
  }

  addComposite(registry, "ReduceL1", false,
               [](const Expansion& call, Value x) { return sum(call, abs(x)); });
  addComposite(registry, "ReduceSumSquare", false,
               [](const Expansion& call, Value x) { return sum(call, x * x); });
  addComposite(registry, "ReduceL2", true,
               [](const Expansion& call, Value x) { return sqrt(sum(call, x * x)); });
  addComposite(registry, "ReduceLogSum", true,
               [](const Expansion& call, Value x) { return log(sum(call, x)); });
  addComposite(registry, "ReduceLogSumExp", true, logSumExp);

  for (const char* name : {"ArgMax", "ArgMin"}) {
    registry.add({.name = name,
                  .signature = "data:N -> reduced:int64",
                  .attributes = "axis:int=0, keepdims:int=1, select_last_index:int=0",
                  .shape = argShape});
  }

  for (const auto& [name, since] : {std::pair("CumSum", 21), std::pair("CumProd", 26)}) {
    registry.add({.name = name,
                  .since = since,
                  .signature = "x:N, axis:index -> y:N",
                  .attributes = "exclusive:int=0, reverse:int=0",
                  .shape = cumulativeShape});
  }
}

}  // namespace heddle::ops
