// Softmax and its relatives, each along one axis.

#include "graph/expressions.h"
#include "ops/families.h"
#include "ops/math/elementwise.h"

namespace heddle::ops {
namespace {

constexpr std::string_view kSignature = "input:F -> output:F";
constexpr std::string_view kAttributes = "axis:int=-1";

void softmaxShape(ShapeCall& call) {
  call.axis();
  keepShape(call);
}

Value alongAxis(std::string_view reduction, const Expansion& call, Value x) {
  return reduce(reduction, x, {call.attributes.integer("axis")}, true);
}

/// The operand less its maximum, so that no exponential overflows.
Value shifted(const Expansion& call) { return call[0] - alongAxis("ReduceMax", call, call[0]); }

Values softmax(Expansion& call) {
  const Value weights = exp(shifted(call));
  return {weights / alongAxis("ReduceSum", call, weights)};
}

Values logSoftmax(Expansion& call) {
  const Value x = shifted(call);
  return {x - log(alongAxis("ReduceSum", call, exp(x)))};
}

/// Marks the first maximum, where a NaN counts as one, as it does for ArgMax.
Values hardmax(Expansion& call) {
  const Value x = call[0];
  const Value isPeak = emit("Or", {equal(x, alongAxis("ReduceMax", call, x)), emit("IsNaN", {x})});
  const Value peaks = cast(isPeak, x.dtype());
  const Value seen = emit("CumSum", {peaks, call.builder.integer(call.attributes.integer("axis"))});
  return {where(equal(seen, 1), peaks, 0)};
}

}  // namespace

void addSoftmaxOps(OpRegistry& registry) {
  registry.add({.name = "Softmax",
                .signature = kSignature,
                .attributes = kAttributes,
                .shape = softmaxShape,
                .expand = softmax});
  registry.add({.name = "LogSoftmax",
                .signature = kSignature,
                .attributes = kAttributes,
                .shape = softmaxShape,
                .expand = logSoftmax});
  registry.add({.name = "Hardmax",
                .signature = kSignature,
                .attributes = kAttributes,
                .shape = softmaxShape,
                .expand = hardmax});
}

}  // namespace heddle::ops
