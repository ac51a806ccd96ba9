// Pools over sliding windows and over whole channels, MaxUnpool, and LRN.
#include "ops/nn/pool.h"

#include <algorithm>

#include "graph/expressions.h"
#include "ops/families.h"
#include "ops/nn/window.h"

namespace heddle::ops {
namespace {

Value reduceSpatialAxes(const char* reduction, Value x) {
  return reduce(reduction, x, sequence(2, static_cast<int64_t>(x.rank())), true);
}

OpDef globalPool(const char* name, const char* reduction) {
  return {
      .name = name, .signature = "X:F -> Y:F", .expand = [reduction](Expansion& call) -> Values {
        call.expectRank(0, 3, kMaxRank);
        return {reduceSpatialAxes(reduction, call[0])};
      }};
}

Values expandGlobalLpPool(Expansion& call) {
  call.expectRank(0, 3, kMaxRank);
  const auto p = static_cast<double>(call.count("p"));
  return {binary("Pow", reduceSpatialAxes("ReduceSum", binary("Pow", abs(call[0]), p)), 1 / p)};
}

void maxUnpoolShape(ShapeCall& call) {
  call.expectRank(0, 3, kMaxRank);
  call.expectSameShape(call.shape(0), call.shape(1), "the shapes of X and I");
  Dims shape = transposedWindowSizes(call, std::span(call.shape()).subspan(2),
                                     toDims(call.attributes.ints("kernel_shape")));
  shape.insert(shape.begin(), {call.dim(0, 0), call.dim(0, 1)});
  if (!call.has(2)) return call.setShape(shape);

  // The expansion does not check this, so it has to be decided before that is built.
  const Dims wanted = toDims(call.ints(2));
  call.expectEqual(wanted.size(), shape.size(), "the length of output_shape and the rank of X");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    call.expectAtLeast(wanted[axis], OpCall::fixed(shape[axis]), "a dimension of output_shape");
  }
  call.setShape(wanted);
}

/// The shape that the windows cover.
Extents coveredExtents(Expansion& call) {
  const Ints& kernel = call.attributes.ints("kernel_shape");
  Extents extents{shapeOf(call[0], 0, 2)};
  int64_t axis = 2;
  for (const WindowAxis& one :
       transposedWindowAxes(call.attributes, Ints(kernel.size(), 1), kernel)) {
    const Value furtherWindows = dimOf(call[0], axis++) - 1;
    extents.emplace_back(furtherWindows * one.stride + one.input);
  }
  return extents;
}

/// The indices count within output_shape, as those that MaxPool gives for an input of that shape.
Values expandMaxUnpool(Expansion& call) {
  const Extents extents = call.has(2) ? Extents{call[2]} : coveredExtents(call);
  const Value zeros = full(call.builder, extents, call.dtype(), 0);
  const auto flat = [](Value x) { return reshape(x, {-1}); };
  return {reshape(emit("ScatterElements", {flat(zeros), flat(call[1]), flat(call[0])}), extents)};
}

/// The mean of the squares is a pool, in an image whose rows are the channels.
Values expandLrn(Expansion& call) {
  call.expectRank(0, 3, kMaxRank);
  const Attributes& attributes = call.attributes;
  const int64_t size = call.count("size");
  const Value x = call[0];
  Value pixels = dimOf(x, 2);
  for (int64_t axis = 3; axis < static_cast<int64_t>(x.rank()); ++axis) {
    pixels = pixels * dimOf(x, axis);
  }
  const Value means = emit("AveragePool", {reshape(x * x, {dimOf(x, 0), 1, dimOf(x, 1), pixels})},
                           {{"kernel_shape", Ints{size, 1}},
                            {"pads", Ints{(size - 1) / 2, 0, size / 2, 0}},
                            {"count_include_pad", 1}});
  const Value base =
      reshape(means, {shapeOf(x)}) * attributes.real("alpha") + attributes.real("bias");
  const double beta = attributes.real("beta");
  if (beta != 0.75) return {x / binary("Pow", base, beta)};
  // The usual exponent is quicker as square roots.
  const Value root = emit("Sqrt", {base});
  return {x / (root * emit("Sqrt", {root}))};
}

}  // namespace

void poolShape(ShapeCall& call, size_t firstSpatialAxis) {
  call.expectRank(0, 3, kMaxRank);
  Dims shape = call.shape();
  const std::span spatial = std::span(shape).subspan(firstSpatialAxis, shape.size() - 2);
  const Dims kernel = toDims(call.attributes.ints("kernel_shape"));
  std::ranges::copy(windowPositions(call, spatial, kernel), spatial.begin());
  call.setShape(shape, 0);
  call.setShape(shape, 1);
}

void addPoolOps(OpRegistry& registry) {
  registry.add({.name = "MaxPool",
                .signature = "X:N -> Y:N, Indices?:int64",
                .attributes = HEDDLE_POOL_ATTRIBUTES ", storage_order:int=0",
                .shape = [](ShapeCall& call) {
                  if (isInteger(call.dtype()) && bitsOf(call.dtype()) != 8) {
                    fail(ErrorCode::InvalidArgument, "X must be a float, int8 or uint8, not ",
                         call.dtype());
                  }
                  poolShape(call, 2);
                }});
  registry.add({.name = "AveragePool",
                .signature = "X:F -> Y:F",
                .attributes = HEDDLE_POOL_ATTRIBUTES ", count_include_pad:int=0",
                .shape = [](ShapeCall& call) { poolShape(call, 2); }});
  registry.add({.name = "LpPool",
                .signature = "X:F -> Y:F",
                .attributes = HEDDLE_POOL_ATTRIBUTES ", p:int=2",
                .shape = [](ShapeCall& call) {
                  call.count("p");
                  poolShape(call, 2);
                }});

  registry.add(globalPool("GlobalAveragePool", "ReduceMean"));
  registry.add(globalPool("GlobalMaxPool", "ReduceMax"));
  registry.add({.name = "GlobalLpPool",
                .signature = "X:F -> Y:F",
                .attributes = "p:int=2",
                .expand = expandGlobalLpPool});

  registry.add({.name = "MaxUnpool",
                .signature = "X:F, I:int64, output_shape?:int64! -> output:F",
                .attributes = "kernel_shape:ints, strides?:ints, pads?:ints",
                .shape = maxUnpoolShape,
                .expand = expandMaxUnpool});
  registry.add({.name = "LRN",
                .signature = "X:F -> Y:F",
                .attributes = "size:int, alpha:float=0.0001, beta:float=0.75, bias:float=1",
                .expand = expandLrn});
}

}  // namespace heddle::ops
