// Operators that give a tensor another shape and leave its elements where they are.
#include <algorithm>

#include "graph/expressions.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {

void setView(ShapeCall& call, Dims shape) {
  call.setShape(std::move(shape));
  if (const std::optional<Dims>& contents = call.contents(0)) call.setContents(*contents);
}

/// Reshape's result where some entry may yet turn out to be -1 or 0, or the operand's rank is
/// unknown.
Dims partlyKnownShape(ShapeCall& call, Dims target) {
  for (Dim& entry : target) {
    if (entry.lowerBound() < 1) entry = call.unknown();
  }
  return target;
}

/// Exported transformers let a mask broadcast the batch, and then reshape by the batch size of the
/// hidden states alone, with a -1 beside it. Taking the two for equal, as their names say, keeps
/// that -1 and all the sizes after it simple.
void narrowBroadcasts(ShapeCall& call, Dims& source, const Dims& target) {
  for (Dim& size : source) {
    if (std::ranges::count(target, size) > 0) continue;
    const auto member = std::ranges::find_if(target, [&](const Dim& entry) {
      return !entry.isConstant() && broadcastDim(size, entry) == size && !size.isConstant() &&
             entry.asNamed() == size.asNamed();
    });
    if (member == target.end()) continue;
    call.assume(Condition::Kind::AsNamed, size, *member);
    size = *member;
  }
}

// A symbolic entry is taken for a size, even where it turns out to be 0: that is what the exporters
// that compute shapes mean by it.
void reshapeShape(ShapeCall& call) {
  call.expectRank(1, 1);
  const Dims target = call.dims(1);
  const auto mayBeNegative = [](const Dim& entry) {
    return !entry.isConstant() && entry.lowerBound() < 0;
  };
  if (!call.info(0).type.shape || std::ranges::any_of(target, mayBeNegative)) {
    return call.setShape(partlyKnownShape(call, target));
  }

  // Copied dimensions are left out of both sizes, so that -1 is defined for an empty batch too.
  Dims shape = target;
  Dims source = call.shape();
  Dim known = 1;
  std::optional<size_t> rest;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool copied = shape[axis] == 0 && !call.attributes.flag("allowzero");
    if (copied && axis < source.size()) {
      shape[axis] = std::exchange(source[axis], 1);
    } else if (shape[axis] == -1 && !rest) {
      rest = axis;
    } else if (copied || shape[axis].lowerBound() < 0) {
      fail(ErrorCode::ShapeMismatch, "cannot reshape ", call.shape(), " to ", target);
    } else {
      known = known * shape[axis];
    }
  }
  if (rest) {
    narrowBroadcasts(call, source, target);
    shape[*rest] = known == 0 ? Dim(0) : floorDiv(product(source), known);
  }

  const Dim before = product(call.shape());
  const Dim after = product(shape);
  if (before != after && before.isConstant() && after.isConstant()) {
    fail(ErrorCode::ShapeMismatch, "cannot reshape ", call.shape(), " to ", target);
  }
  if (before != after) call.assume(Condition::Kind::Equal, before, after);
  setView(call, std::move(shape));
}

void flattenShape(ShapeCall& call) {
  const std::span<const Dim> shape = call.shape();
  const bool atEnd = call.attributes.integer("axis") == static_cast<int64_t>(shape.size());
  const size_t axis = atEnd ? shape.size() : call.axis();
  setView(call, {product(shape.first(axis)), product(shape.subspan(axis))});
}

void squeezeShape(ShapeCall& call) {
  const Ints axes = call.has(1) ? normalizeAxes(call.ints(1), call.rank()) : Ints();
  Dims shape;
  for (size_t axis = 0; axis < call.rank(); ++axis) {
    const Dim& dim = call.shape()[axis];
    const bool mayBeOne = dim.lowerBound() <= 1 && dim.upperBound() >= 1;
    if (axes.empty() ? mayBeOne && OpCall::fixed(dim) == 1 : std::ranges::count(axes, axis) > 0) {
      call.expectEqual(dim, 1, "a squeezed dimension and 1");
    } else {
      shape.push_back(dim);
    }
  }
  setView(call, std::move(shape));
}

void unsqueezeShape(ShapeCall& call) {
  const Ints given = call.ints(1);
  Ints axes = normalizeAxes(given, call.rank() + given.size());
  std::ranges::sort(axes);
  Dims shape = call.shape();
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  setView(call, std::move(shape));
}

}  // namespace

void addViewOps(OpRegistry& registry) {
  constexpr uint16_t kViewTraits = kView | kMovesData;
  registry.add({.name = "Identity",
                .signature = "input:any -> output:any",
                .traits = kMovesData | kAnyRank,
                .expand = [](Expansion& call) -> Values { return {call[0]}; }});
  registry.add({.name = "Reshape",
                .signature = "data:T, shape:index -> reshaped:T",
                .attributes = "allowzero:int=0",
                .traits = kViewTraits | kAnyRank,
                .shape = reshapeShape});
  registry.add({.name = "Flatten",
                .signature = "input:T -> output:T",
                .attributes = "axis:int=1",
                .traits = kViewTraits,
                .shape = flattenShape});
  registry.add({.name = "Squeeze",
                .signature = "data:T, axes?:index! -> squeezed:T",
                .traits = kViewTraits,
                .shape = squeezeShape});
  registry.add({.name = "Unsqueeze",
                .signature = "data:T, axes:index! -> expanded:T",
                .traits = kViewTraits,
                .shape = unsqueezeShape});
}

}  // namespace heddle::ops
