// Gradients of operators that copy elements: each gradient goes back to where its element came
// from, and those of an element that was copied several times add up.
#include <algorithm>

#include "autodiff/rules.h"
#include "autodiff/shapes.h"
#include "ops/tensor/strided_view.h"
#include "passes/layout/permutation.h"

namespace heddle::autodiff {
namespace {

/// The sweep gives the gradient its operand's shape.
Values view(Backward& c) { return {c.g}; }

Value flat(Value x) { return reshape(x, {-1}); }

/// A rule for any such operator, whose data are the first `kCount` operands. It runs the node on
/// the elements' numbers, which makes it a Gather.
template <size_t kCount>
Values traced(Backward& c) {
  Values operands = c.inputs();
  Values pieces;
  for (size_t i = 0; i < kCount; ++i) {
    pieces.push_back(flat(c[i]));
    const Value numbers = iota(c.builder, dimOf(pieces[i], 0));
    operands[i] = reshapeLike(i == 0 ? numbers : numbers + dimOf(pieces[0], 0), c[i]);
  }
  const Value origins = c.builder.add(c.node.op, operands, c.attributes)[0];
  return c.through({gather(concat(pieces, 0), origins, 0)});
}

Values concatenation(Backward& c) {
  const auto axis = static_cast<int64_t>(c.axis());
  Values sizes;
  for (const Value part : c.inputs()) sizes.push_back(slice(sizesOf(part), 0, axis, axis + 1));
  return c.builder.multiOp("Split", {c.g, concat(sizes, 0)}, {{"axis", axis}}, c.inputCount());
}

Values split(Backward& c) {
  Values parts;
  for (size_t i = 0; i < c.outputCount(); ++i) parts.push_back(c.gradient(i));
  return {concat(parts, c.attributes.integer("axis"))};
}

Values slicing(Backward& c) {
  const auto isOne = [](int64_t step) { return step == 1; };
  if (c.has(4) && !std::ranges::all_of(c.ints(4), isOne)) return traced<1>(c);
  const Value axes = c.builder.ints(c.has(3) ? normalizeAxes(c.ints(3), c.rank())
                                             : sequence(0, OpCall::fixed(c.dim(1, 0))));
  const Value sizes = gather(sizesOf(c.x), axes, 0);
  const Value starts = minimum(cast(c[1], DType::Int64), sizes);
  const Value before = maximum(where(less(cast(c[1], DType::Int64), 0), starts + sizes, starts), 0);
  const Value after = sizes - before - gather(sizesOf(c.y), axes, 0);
  return {emit("Pad", {c.g, concat({before, after}, 0), {}, axes})};
}

Values padding(Backward& c) {
  if (c.attributes.string("mode") != "constant") {
    Values operands = c.inputs();
    // The padding value is ignored, but would have to have the numbers' dtype.
    if (!c.has(2)) return traced<1>(c);
    operands[2] = {};
    return c.through({emit("Pad", operands, c.attributes)});
  }
  const Value inside = emit("Pad", {c.g, -c[1], {}, c[3]});
  const auto total = [](Value x) { return reduce("ReduceSum", x, allAxes(x.rank()), false); };
  return {inside, {}, c.wants(2) ? total(c.g) - total(inside) : Value()};
}

Values gathering(Backward& c) {
  const size_t axis = c.axis();
  const Value sums =
      emit("ScatterND",
           {filledLike(moveAxes(c.x, axis, 0), 0), unsqueeze(cast(c[1], DType::Int64), {-1}),
            moveAxes(c.g, axis, 0, c.rank(1))},
           {{"reduction", "add"}});
  return {moveAxes(sums, 0, axis)};
}

Values gatheringElements(Backward& c) {
  return {emit("ScatterElements", {filledLike(c.x, 0), c[1], c.g},
               Attributes(c.attributes).set("reduction", "add"))};
}

Values scattering(Backward& c) {
  const Value updates = c[2];
  const auto pick = [&](Value from) {
    return emit(c.node.is("ScatterND") ? "GatherND" : "GatherElements", {from, c[1]},
                c.attributes.select({"axis"}));
  };
  const auto scatter = [&](Value into, Value what, const char* reduction) {
    return emit(c.node.op->name, {into, c[1], what},
                Attributes(c.attributes).set("reduction", reduction));
  };
  const std::string& reduction = c.attributes.string("reduction");
  if (reduction == "none") return {scatter(c.g, filledLike(updates, 0), "none"), {}, pick(c.g)};
  if (reduction == "add") return {c.g, {}, pick(c.g)};
  if (reduction == "mul") {
    // The product of the other factors, which a division does not give where one is zero.
    const Value isZero = cast(equal(updates, 0), c.dtype());
    const Value zeros = pick(scatter(filledLike(c.x, 0), isZero, "add"));
    const Value others = pick(scatter(c.g * c.x, updates + isZero, "mul")) / (updates + isZero);
    return {scatter(c.g, updates, "mul"), {}, where(equal(zeros, isZero), others, 0)};
  }
  const Value kept = cast(equal(c.x, c.y), c.dtype());
  const Value won = cast(equal(updates, pick(c.y)), c.dtype());
  const Value each = c.g / scatter(kept, won, "add");
  return {kept * each, {}, won * pick(each)};
}

Values unique(Backward& c) {
  const Value firsts = c.builder.add(c.node.op, c.inputs(), c.attributes, 2)[1];
  return c.through({c.attributes.has("axis") ? gather(c.x, firsts, c.attributes.integer("axis"))
                                             : gather(flat(c.x), firsts, 0)});
}

Values topK(Backward& c) {
  return c.through({emit("GatherElements", {c.x, c.results()[1]}, c.attributes.select({"axis"}))});
}

Values transposition(Backward& c) {
  return {transpose(c.g, inversePermutation(ops::permutationOf(c.attributes, c.rank())))};
}

Values range(Backward& c) {
  return c.through({c[0] + cast(iota(c.builder, dimOf(c.y, 0)), c.dtype()) * c[2]});
}

constexpr NamedRule kMovementRules[] = {
    {"Reshape", view},
    {"Flatten", view},
    {"Squeeze", view},
    {"Unsqueeze", view},
    {"Transpose", transposition},
    {"Expand", [](Backward& c) -> Values { return {sumTo(c.g, c.x)}; }},
    {"Concat", concatenation},
    {"Split", split},
    {"Slice", slicing},
    {"Pad", padding},
    {"Tile", traced<1>},
    {"Gather", gathering},
    {"GatherElements", gatheringElements},
    {"GatherND", traced<1>},
    {"ScatterElements", scattering},
    {"ScatterND", scattering},
    {"TensorScatter", traced<2>},
    {"ReverseSequence",
     [](Backward& c) -> Values { return {emit("ReverseSequence", {c.g, c[1]}, c.attributes)}; }},
    {"TopK", topK},
    {"Unique", unique},
    {"Range", range},
};

}  // namespace

Rules movementRules() { return kMovementRules; }

}  // namespace heddle::autodiff
