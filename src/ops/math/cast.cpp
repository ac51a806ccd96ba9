// Changing dtype, by value or by bits.

#include "graph/expressions.h"
#include "ops/families.h"
#include "ops/math/elementwise.h"

namespace heddle::ops {
namespace {

void castShape(ShapeCall& call) {
  using Elements = std::span<const Dim>;
  const DType to = call.attributes.dtype("to");
  if (to == DType::Bool) {
    broadcastContents(call, to, [](Elements x) { return isUnequal(x[0], 0); });
  } else {
    broadcastContents(call, to, [](Elements x) { return std::optional(x[0]); });
  }
}

Values expandCastLike(Expansion& call) {
  return {emit("Cast", {call[0]}, Attributes(call.attributes).set("to", call.dtype(1)))};
}

void bitCastShape(ShapeCall& call) {
  const DType from = call.dtype();
  const DType to = call.attributes.dtype("to");
  if (from == DType::String || to == DType::String || bitsOf(from) != bitsOf(to)) {
    fail(ErrorCode::InvalidArgument, "the bits of ", from, " cannot be read as ", to);
  }
  keepShape(call);
}

}  // namespace

void addCastOps(OpRegistry& registry) {
  registry.add({.name = "Cast",
                .signature = "input:T -> output:@to",
                .attributes = "to:int, saturate:int=1, round_mode:up|down|nearest=up",
                .traits = kElementwise | kExactDtypes,
                .shape = castShape});
  registry.add({.name = "CastLike",
                .signature = "input:T, target_type:T2 -> output:T2",
                .attributes = "saturate:int=1, round_mode:up|down|nearest=up",
                .traits = kExactDtypes,
                .expand = expandCastLike});
  registry.add({.name = "BitCast",
                .since = 26,
                .signature = "input:T -> output:@to",
                .attributes = "to:int",
                .traits = kElementwise | kExactDtypes,
                .shape = bitCastShape});
}

}  // namespace heddle::ops
