// Operators that choose elements by their values: TopK, NonZero, Compress and Unique. Where they
// order numbers, NaN is the largest and the two zeros are equal.
#include <utility>

#include "graph/expressions.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {

void topKRule(ShapeCall& call) {
  const Dims k = call.dims(1);
  if (k.size() != 1) fail(ErrorCode::ShapeMismatch, "K must be one number, not ", k.size());
  Dims shape = call.shape();
  Dim& size = shape[call.axis()];
  call.expectAtLeast(k[0], 0, "K");
  call.expectAtLeast(size, k[0], "the size of the axis that K elements come from");
  size = k[0];
  call.setShape(shape, 0);
  call.setShape(shape, 1);
}

void uniqueRule(ShapeCall& call) {
  const bool whole = !call.attributes.has("axis");
  const size_t axis = whole ? 0 : call.axis();
  Dims shape = whole ? Dims{product(call.shape())} : call.shape();
  const Dim distinct = ShapeCall::dataDependent();
  const Dim all = std::exchange(shape[axis], distinct);
  call.setShape(shape, 0);
  call.setShape({distinct}, 1);
  call.setShape({all}, 2);
  call.setShape({distinct}, 3);
}

Values expandCompress(Expansion& call) {
  call.expectRank(1, 1);
  const Value chosen = squeeze(emit("NonZero", {call[1]}), {0});
  if (!call.attributes.has("axis")) return {gather(reshape(call[0], {-1}), chosen, 0)};
  return {gather(call[0], chosen, call.attributes.integer("axis"))};
}

}  // namespace

void addSelectionOps(OpRegistry& registry) {
  registry.add({.name = "TopK",
                .signature = "X:N, K:index -> Values:N, Indices:int64",
                .attributes = "axis:int=-1, largest:int=1, sorted:int=1",
                .shape = topKRule});
  registry.add(
      {.name = "NonZero",
       .signature = "X:T -> Y:int64",
       .traits = kExactDtypes,
       .shape = [](ShapeCall& call) { call.setShape({call.rank(), ShapeCall::dataDependent()}); }});
  registry.add({.name = "Compress",
                .signature = "input:T, condition:bool -> output:T",
                .attributes = "axis?:int",
                .traits = kMovesData,
                .expand = expandCompress});
  registry.add({.name = "Unique",
                .signature = "X:T -> Y:T, indices?:int64, inverse_indices?:int64, counts?:int64",
                .attributes = "axis?:int, sorted:int=1",
                .traits = kExactDtypes,
                .shape = uniqueRule});
}

}  // namespace heddle::ops
