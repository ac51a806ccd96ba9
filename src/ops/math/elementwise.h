// What the shape rules of elementwise operators share: broadcasting, and following the symbolic
// contents of the small integer tensors with which exported models compute shapes.
#pragma once

#include <optional>
#include <span>

#include "graph/op_call.h"

namespace heddle::ops {

/// The rule for a result with the shape of the first operand.
void keepShape(ShapeCall& call);

/// The rule for a result with the shape that all operands broadcast to.
void broadcastShapes(ShapeCall& call);

/// One element of a result from the same element of each operand, if that can be told.
using ElementRule = std::optional<Dim> (*)(std::span<const Dim> operands);

/// broadcastShapes, and then the result's contents if `rule` gives them all and `dtype` holds them.
void broadcastContents(ShapeCall& call, DType dtype, ElementRule rule);

/// 1 if `a < b` whatever the symbols are, 0 if it never is.
std::optional<Dim> isLess(const Dim& a, const Dim& b);
std::optional<Dim> isUnequal(const Dim& a, const Dim& b);

}  // namespace heddle::ops
