// Operators that draw random numbers. A node with a `seed` has a stream of its own, which is the
// same in every session, and which each run continues.

#include "graph/expressions.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {

constexpr uint16_t kDraws = kImpure | kExactDtypes;

/// The `dtype` attribute or, without one, the dtype of the operand.
DType resultDType(const OpCall& call) {
  const bool given = call.attributes.integerOr("dtype", 0) != 0;
  return given || !call.has(0) ? call.attributes.dtype("dtype") : call.dtype();
}

void drawShape(ShapeCall& call) {
  const DType dtype = resultDType(call);
  if (!isFloat(dtype) || bitsOf(dtype) < 16) {
    fail(ErrorCode::InvalidArgument, "dtype is ", dtype, ", not a float of 16 bits or more");
  }
  const Dims shape = call.has(0) ? call.shape() : toDims(call.attributes.ints("shape"));
  for (const Dim& dim : shape) call.expectAtLeast(dim, 0, "a dimension");
  call.setShape(shape);
}

void multinomialShape(ShapeCall& call) {
  const DType dtype = call.attributes.dtype("dtype");
  if (dtype != DType::Int32 && dtype != DType::Int64) {
    fail(ErrorCode::InvalidArgument, "dtype is ", dtype, ", not int32 or int64");
  }
  call.expectRank(0, 2);
  call.expectAtLeast(call.dim(0, 1), 1, "the number of classes");
  const int64_t samples = call.attributes.integer("sample_size");
  call.expectAtLeast(samples, 0, "sample_size");
  call.setShape({call.dim(0, 0), samples});
}

/// Numbers in [0, 1), one for each element of the first operand.
Value uniformLike(const Expansion& call) {
  return emit("RandomUniformLike", {call[0]}, call.attributes.select({"seed"}));
}

Values dropout(Expansion& call) {
  const Value x = call[0];
  const auto isConstant = [&](size_t input) {
    return call.has(input) && call.info(input).constant.size() == 1;
  };
  if (!call[2] || (isConstant(2) && call.info(2).constant.intAt(0) == 0)) {
    return {emit("Identity", {x}), full(call.builder, {shapeOf(x)}, DType::Bool, 1)};
  }
  if (isConstant(1)) {
    const double ratio = call.info(1).constant.doubleAt(0);
    if (!(ratio >= 0 && ratio < 1)) {
      fail(ErrorCode::InvalidArgument, "ratio is ", ratio, ", outside [0, 1)");
    }
  }
  // A ratio of zero keeps every element as it is.
  const Value asked =
      call[1] ? reshape(cast(call[1], x.dtype()), {}) : call.builder.scalar(x.dtype(), 0.5);
  const Value ratio = where(reshape(call[2], {}), asked, 0);
  const Value kept = emit("GreaterOrEqual", {uniformLike(call), ratio});
  return {where(kept, x * (1 / (1 - ratio)), 0), kept};
}

}  // namespace

void addRandomOps(OpRegistry& registry) {
  constexpr std::string_view kFromShape = " -> output:@dtype";
  constexpr std::string_view kLike = "input:T -> output:@dtype|T";
  registry.add({.name = "RandomUniform",
                .signature = kFromShape,
                .attributes = "dtype:int=1, high:float=1, low:float=0, seed?:float, shape:ints",
                .traits = kDraws,
                .shape = drawShape});
  registry.add({.name = "RandomUniformLike",
                .signature = kLike,
                .attributes = "dtype?:int, high:float=1, low:float=0, seed?:float",
                .traits = kDraws,
                .shape = drawShape});
  registry.add({.name = "RandomNormal",
                .signature = kFromShape,
                .attributes = "dtype:int=1, mean:float=0, scale:float=1, seed?:float, shape:ints",
                .traits = kDraws,
                .shape = drawShape});
  registry.add({.name = "RandomNormalLike",
                .signature = kLike,
                .attributes = "dtype?:int, mean:float=0, scale:float=1, seed?:float",
                .traits = kDraws,
                .shape = drawShape});
  registry.add({.name = "Multinomial",
                .signature = "input:F -> output:@dtype",
                .attributes = "dtype:int=6, sample_size:int=1, seed?:float",
                .traits = kDraws,
                .shape = multinomialShape});
  // Numbers in [0, 1) that depend on nothing but the key and their position.
  registry.add({.name = "heddle.KeyedUniform",
                .signature = "key:int32, shape:int64 -> output:float32",
                .shape = [](ShapeCall& call) {
                  call.expectRank(1, 1);
                  const Dims shape = call.dims(1);
                  for (const Dim& dim : shape) call.expectAtLeast(dim, 0, "a dimension");
                  call.setShape(shape);
                }});
  registry.add({.name = "Bernoulli",
                .signature = "input:F -> output:@dtype|F",
                .attributes = "dtype?:int, seed?:float",
                .traits = kImpure,
                .expand = [](Expansion& call) -> Values {
                  return {cast(less(uniformLike(call), call[0]), resultDType(call))};
                }});
  registry.add({.name = "Dropout",
                .signature = "data:T, ratio?:T2, training_mode?:bool -> output:T, mask?:bool",
                .attributes = "seed?:int",
                .traits = kImpure | kAnyRank,
                .expand = dropout});
}

}  // namespace heddle::ops
