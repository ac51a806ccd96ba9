// Elementwise arithmetic: functions of one number, of two, and of any number of them.

#include "graph/expressions.h"
#include "ops/families.h"
#include "ops/math/elementwise.h"

namespace heddle::ops {
namespace {

using Elements = std::span<const Dim>;
using Element = std::optional<Dim>;

/// A shape rule that also follows contents.
auto following(ElementRule rule) {
  return [rule](ShapeCall& call) { broadcastContents(call, call.dtype(), rule); };
}

/// Dividing by a size of zero is an error for a Dim as it is for the kernel.
bool isSize(const Dim& divisor) { return divisor.lowerBound() >= 0 && divisor.upperBound() > 0; }

/// Rounds toward zero, so the dividend's sign must be known.
Element quotient(Elements x) {
  if (!isSize(x[1])) return std::nullopt;
  if (x[0].lowerBound() >= 0) return floorDiv(x[0], x[1]);
  if (x[0].upperBound() <= 0) return -floorDiv(-x[0], x[1]);
  return std::nullopt;
}

Element remainder(Elements x) {
  const Element times = quotient(x);
  return times ? Element(x[0] - *times * x[1]) : std::nullopt;
}

Element modulo(Elements x) {
  return isSize(x[1]) ? Element(x[0] - floorDiv(x[0], x[1]) * x[1]) : std::nullopt;
}

void modShape(ShapeCall& call) {
  const bool fmod = call.attributes.flag("fmod");
  if (!fmod && isFloat(call.dtype())) {
    fail(ErrorCode::InvalidArgument, "fmod must be 1 for ", call.dtype());
  }
  broadcastContents(call, call.dtype(), fmod ? remainder : modulo);
}

template <Dim (*Pick)(const Dim&, const Dim&)>
Element extreme(Elements x) {
  Dim result = x[0];
  for (const Dim& next : x.subspan(1)) result = Pick(result, next);
  return result;
}

/// Joins any number of operands with a binary operator.
Value chain(std::string_view op, const Expansion& call) {
  Value result = call[0];
  for (size_t i = 1; i < call.inputCount(); ++i) result = binary(op, result, call[i]);
  return result;
}

void addUnary(OpRegistry& registry) {
  const auto add = [&](std::string_view names, std::string_view signature) {
    for (const std::string_view name : splitText(names, ',')) {
      registry.add({.name = std::string(name),
                    .signature = signature,
                    .traits = kElementwise,
                    .shape = keepShape});
    }
  };
  add("Floor, Ceil, Round, Reciprocal, Sqrt", "X:F -> Y:F");
  add("Exp, Log, Erf, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh",
      "input:F -> output:F");
  add("Sign", "input:N -> output:N");
  registry.add({.name = "Abs",
                .signature = "X:N -> Y:N",
                .traits = kElementwise,
                .shape = following([](Elements x) -> Element { return maximum(x[0], -x[0]); })});
  registry.add({.name = "Neg",
                .signature = "X:N -> Y:N",
                .traits = kElementwise,
                .shape = following([](Elements x) -> Element { return -x[0]; })});
}

void addBinary(OpRegistry& registry) {
  constexpr std::string_view kSignature = "A:N, B:N -> C:N";
  registry.add({.name = "Add",
                .signature = kSignature,
                .traits = kElementwise | kCommutative,
                .shape = following([](Elements x) -> Element { return x[0] + x[1]; })});
  registry.add({.name = "Sub",
                .signature = kSignature,
                .traits = kElementwise,
                .shape = following([](Elements x) -> Element { return x[0] - x[1]; })});
  registry.add({.name = "Mul",
                .signature = kSignature,
                .traits = kElementwise | kCommutative,
                .shape = following([](Elements x) -> Element { return x[0] * x[1]; })});
  registry.add({.name = "Div",
                .signature = kSignature,
                .traits = kElementwise,
                .shape = following(quotient)});
  registry.add({.name = "Mod",
                .signature = kSignature,
                .attributes = "fmod:int=0",
                .traits = kElementwise,
                .shape = modShape});
  registry.add({.name = "Pow",
                .signature = "X:N, Y:N2 -> Z:N",
                .traits = kElementwise,
                .shape = broadcastShapes});
}

/// Min and Max of two operands are primitives.
void addVariadic(OpRegistry& registry) {
  registry.add({.name = "Min",
                .signature = "data_0+:N -> min:N",
                .traits = kElementwise | kCommutative,
                .shape = following(extreme<minimum>),
                .expand = [](Expansion& call) -> Values { return {chain("Min", call)}; }});
  registry.add({.name = "Max",
                .signature = "data_0+:N -> max:N",
                .traits = kElementwise | kCommutative,
                .shape = following(extreme<maximum>),
                .expand = [](Expansion& call) -> Values { return {chain("Max", call)}; }});
  registry.add({.name = "Sum",
                .signature = "data_0+:N -> sum:N",
                .traits = kElementwise,
                .expand = [](Expansion& call) -> Values { return {chain("Add", call)}; }});
  registry.add({.name = "Mean",
                .signature = "data_0+:F -> mean:F",
                .traits = kElementwise,
                .expand = [](Expansion& call) -> Values {
                  return {chain("Add", call) / call.inputCount()};
                }});
}

}  // namespace

void addArithmeticOps(OpRegistry& registry) {
  addUnary(registry);
  addBinary(registry);
  addVariadic(registry);
}

}  // namespace heddle::ops
