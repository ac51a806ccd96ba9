// Composites that regroup, crop or mask a tensor.
#include "graph/expressions.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {

int64_t blockSizeOf(const Expansion& call) {
  call.expectRank(0, 4);
  return call.count("blocksize");
}

/// A size of the first operand, divided. One that is not known yet is checked by the Reshape that
/// uses the quotient.
Value dividedSize(const Expansion& call, int64_t axis, int64_t divisor) {
  const Dim& size = call.dim(0, axis);
  if (size.isConstant() && size.value() % divisor != 0) {
    fail(ErrorCode::ShapeMismatch, "the size ", size, " of axis ", axis, " is not a multiple of ",
         divisor);
  }
  return dimOf(call[0], axis) / call.builder.integer(divisor);
}

Values expandDepthToSpace(Expansion& call) {
  const Value x = call[0];
  const int64_t block = blockSizeOf(call);
  const Value batch = dimOf(x, 0);
  const Value depth = dividedSize(call, 1, checkedMultiply(block, block));
  const Value height = dimOf(x, 2);
  const Value width = dimOf(x, 3);
  const Value blocks =
      call.attributes.string("mode") == "DCR"
          ? transpose(reshape(x, {batch, block, block, depth, height, width}), {0, 3, 4, 1, 5, 2})
          : transpose(reshape(x, {batch, depth, block, block, height, width}), {0, 1, 4, 2, 5, 3});
  return {reshape(blocks, {batch, depth, height * block, width * block})};
}

Values expandSpaceToDepth(Expansion& call) {
  const Value x = call[0];
  const int64_t block = blockSizeOf(call);
  const Value batch = dimOf(x, 0);
  const Value depth = dimOf(x, 1);
  const Value height = dividedSize(call, 2, block);
  const Value width = dividedSize(call, 3, block);
  const Value blocks =
      transpose(reshape(x, {batch, depth, height, block, width, block}), {0, 3, 5, 1, 2, 4});
  return {reshape(blocks, {batch, depth * block * block, height, width})};
}

Values expandCenterCropPad(Expansion& call) {
  const Ints all = allAxes(call.rank());
  const Ints listed = normalizeAxes(call.attributes.intsOr("axes", all), call.rank());
  call.expectRank(1, 1);
  call.expectEqual(call.dim(1, 0), listed.size(), "the numbers of sizes and of axes");
  const Value axes = call.builder.ints(listed);
  const Value sizes = reshape(cast(call[1], DType::Int64), {listed.size()});
  const Value growth = sizes - gather(shapeOf(call[0]), axes, 0);
  // Rounding towards zero leaves the odd element at the end, both to pad and to crop.
  const Value before = growth / 2;
  return {emit("Pad", {call[0], concat({before, growth - before}, 0), {}, axes})};
}

/// For each element of the last two axes, how far it lies above the main diagonal.
Value diagonalNumbers(Value x) {
  return iota(x.builder(), dimOf(x, -1)) - unsqueeze(iota(x.builder(), dimOf(x, -2)), {1});
}

void triluShape(ShapeCall& call) {
  call.expectRank(0, 2, kMaxRank);
  if (call.has(1)) call.expectEqual(product(call.shape(1)), 1, "the number of elements of k and 1");
  call.setShape(call.shape());
}

Values expandTrilu(Expansion& call) {
  const Value diagonal = diagonalNumbers(call[0]);
  const Value k = call.has(1) ? reshape(call[1], {}) : call.builder.integer(0);
  const Value outside = call.attributes.flag("upper") ? less(diagonal, k) : greater(diagonal, k);
  return {where(outside, call.builder.constant(Tensor::zeros(call.dtype(), {})), call[0])};
}

Values expandEyeLike(Expansion& call) {
  call.expectRank(0, 2);
  const Value k = call.builder.integer(call.attributes.integer("k"));
  const DType dtype = call.attributes.has("dtype") ? call.attributes.dtype("dtype") : call.dtype();
  return {cast(equal(diagonalNumbers(call[0]), k), dtype)};
}

Values expandOneHot(Expansion& call) {
  const auto axis =
      static_cast<int64_t>(normalizeAxis(call.attributes.integer("axis"), call.rank() + 1));
  if (call.info(1).isConstant()) call.expectAtLeast(call.integer(1), 0, "the depth");
  call.expectEqual(product(call.shape(2)), 2, "the number of values and 2");
  const Value depth = reshape(cast(call[1], DType::Int64), {});
  const Value indices = cast(call[0], DType::Int64);
  const Value wanted = unsqueeze(where(less(indices, 0), indices + depth, indices), {axis});
  const Value classes = unsqueeze(iota(call.builder, depth),
                                  sequence(1, static_cast<int64_t>(call.rank()) + 1 - axis));
  const Value values = reshape(call[2], {2});
  return {where(equal(wanted, classes), slice(values, 0, 1, 2), slice(values, 0, 0, 1))};
}

}  // namespace

void addRearrangementOps(OpRegistry& registry) {
  registry.add({.name = "DepthToSpace",
                .signature = "input:T -> output:T",
                .attributes = "blocksize:int, mode:DCR|CRD=DCR",
                .traits = kMovesData,
                .expand = expandDepthToSpace});
  registry.add({.name = "SpaceToDepth",
                .signature = "input:T -> output:T",
                .attributes = "blocksize:int",
                .traits = kMovesData,
                .expand = expandSpaceToDepth});
  registry.add({.name = "CenterCropPad",
                .signature = "input_data:T, shape:index -> output_data:T",
                .attributes = "axes?:ints",
                .traits = kMovesData,
                .expand = expandCenterCropPad});
  registry.add({.name = "Trilu",
                .signature = "input:T, k?:int64 -> output:T",
                .attributes = "upper:int=1",
                .traits = kMovesData,
                .shape = triluShape,
                .expand = expandTrilu});
  registry.add({.name = "EyeLike",
                .signature = "input:T -> output:@dtype|T",
                .attributes = "dtype?:int, k:int=0",
                .traits = kExactDtypes,
                .expand = expandEyeLike});
  registry.add({.name = "OneHot",
                .signature = "indices:N, depth:N2, values:T -> output:T",
                .attributes = "axis:int=-1",
                .traits = kExactDtypes,
                .expand = expandOneHot});
}

}  // namespace heddle::ops
