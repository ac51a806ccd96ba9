// Comparisons, logic on bools and on bits, and Where.

#include <limits>

#include "graph/expressions.h"
#include "ops/families.h"
#include "ops/math/elementwise.h"

namespace heddle::ops {
namespace {

using Elements = std::span<const Dim>;
using Element = std::optional<Dim>;

Element negated(const Element& truth) { return truth ? Element(1 - *truth) : std::nullopt; }

void addPredicate(OpRegistry& registry, const char* name, std::string_view signature,
                  uint16_t traits, ElementRule rule) {
  registry.add({.name = name,
                .signature = signature,
                .traits = static_cast<uint16_t>(kElementwise | traits),
                .shape = [rule](ShapeCall& call) { broadcastContents(call, DType::Bool, rule); }});
}

void addComparisons(OpRegistry& registry) {
  addPredicate(registry, "Equal", "A:T, B:T -> C:bool", kCommutative,
               [](Elements x) { return negated(isUnequal(x[0], x[1])); });
  constexpr std::string_view kOrdered = "A:N, B:N -> C:bool";
  addPredicate(registry, "Less", kOrdered, 0, [](Elements x) { return isLess(x[0], x[1]); });
  addPredicate(registry, "Greater", kOrdered, 0, [](Elements x) { return isLess(x[1], x[0]); });
  addPredicate(registry, "LessOrEqual", kOrdered, 0,
               [](Elements x) { return negated(isLess(x[1], x[0])); });
  addPredicate(registry, "GreaterOrEqual", kOrdered, 0,
               [](Elements x) { return negated(isLess(x[0], x[1])); });
}

void addConnectives(OpRegistry& registry) {
  addPredicate(registry, "Not", "X:bool -> Y:bool", 0, [](Elements x) { return negated(x[0]); });
  constexpr std::string_view kBools = "A:bool, B:bool -> C:bool";
  addPredicate(registry, "And", kBools, kCommutative,
               [](Elements x) -> Element { return minimum(x[0], x[1]); });
  addPredicate(registry, "Or", kBools, kCommutative,
               [](Elements x) -> Element { return maximum(x[0], x[1]); });
  addPredicate(registry, "Xor", kBools, kCommutative,
               [](Elements x) { return isUnequal(x[0], x[1]); });
}

void addBitwise(OpRegistry& registry) {
  registry.add({.name = "BitwiseNot",
                .signature = "X:I -> Y:I",
                .traits = kElementwise,
                .shape = keepShape});
  for (const char* name : {"BitwiseAnd", "BitwiseOr", "BitwiseXor"}) {
    registry.add({.name = name,
                  .signature = "A:I, B:I -> C:I",
                  .traits = kElementwise | kCommutative,
                  .shape = broadcastShapes});
  }
  registry.add({.name = "BitShift",
                .signature = "X:I, Y:I -> Z:I",
                .attributes = "direction:LEFT|RIGHT",
                .traits = kElementwise,
                .shape = broadcastShapes});
}

/// No variable of a signature covers the floats of 8 bits.
void expectFloat(DType dtype) {
  if (!isFloat(dtype) || bitsOf(dtype) < 8) {
    fail(ErrorCode::InvalidArgument, "X must be a float of 8 bits or more, not ", dtype);
  }
}

Values expandIsInf(Expansion& call) {
  expectFloat(call.dtype());
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Value x = call.dtype() == DType::Float64 ? call[0] : cast(call[0], DType::Float32);
  const bool positive = call.attributes.flag("detect_positive");
  if (call.attributes.flag("detect_negative")) {
    return {positive ? equal(abs(x), kInfinity) : equal(x, -kInfinity)};
  }
  return {positive ? equal(x, kInfinity) : greater(x, kInfinity)};
}

void whereShape(ShapeCall& call) {
  broadcastContents(call, call.dtype(1), [](Elements x) -> Element {
    if (!x[0].isConstant()) return std::nullopt;
    return x[0].value() != 0 ? x[1] : x[2];
  });
}

}  // namespace

void addLogicOps(OpRegistry& registry) {
  addComparisons(registry);
  addConnectives(registry);
  addBitwise(registry);
  registry.add({.name = "IsNaN",
                .signature = "X:T -> Y:bool",
                .traits = kElementwise,
                .shape = [](ShapeCall& call) {
                  expectFloat(call.dtype());
                  keepShape(call);
                }});
  registry.add({.name = "IsInf",
                .signature = "X:T -> Y:bool",
                .attributes = "detect_negative:int=1, detect_positive:int=1",
                .traits = kElementwise,
                .expand = expandIsInf});
  registry.add({.name = "Where",
                .signature = "condition:bool, X:T, Y:T -> output:T",
                .traits = kElementwise | kMovesData,
                .shape = whereShape});
}

}  // namespace heddle::ops
