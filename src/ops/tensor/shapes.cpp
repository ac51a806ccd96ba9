// Operators that turn shapes into tensors, and sizes into new tensors.
#include "ops/tensor/shapes.h"

#include <algorithm>
#include <cmath>

#include "graph/expressions.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {

void shapeShape(ShapeCall& call) {
  if (!call.info(0).type.shape) return call.setShape({call.unknown()});
  const auto [first, count] = reportedAxes(call.attributes, call.rank());
  const std::span<const Dim> reported = std::span(call.shape()).subspan(first, count);
  call.setShape({count});
  call.setContents({reported.begin(), reported.end()});
}

Tensor fillValue(const Attributes& attributes) {
  if (!attributes.has("value")) return Tensor::scalar(DType::Float32, 0);
  return attributes.tensor("value").reshaped({});
}

void constantOfShapeShape(ShapeCall& call) {
  const Tensor value = fillValue(call.attributes);
  call.setType({value.dtype()});
  call.expectRank(0, 1);
  const Dims shape = call.dims(0);
  call.setShape(shape);
  const Dim count = product(shape);
  if (hasContents(value.dtype()) && count.isConstant() && count.value() <= int64_t{kMaxContents}) {
    call.setContents(Dims(checkedSize(count.value()), value.intAt(0)));
  }
}

Dim floatRangeLength(ShapeCall& call) {
  const Tensor* start = call.values(0);
  const Tensor* limit = call.values(1);
  const Tensor* delta = call.values(2);
  if (start == nullptr || limit == nullptr || delta == nullptr) return call.unknown();
  const double steps = std::ceil((limit->doubleAt(0) - start->doubleAt(0)) / delta->doubleAt(0));
  if (!(steps < 0x1p53) || delta->doubleAt(0) == 0) {
    fail(ErrorCode::InvalidArgument, "the range from ", start->doubleAt(0), " to ",
         limit->doubleAt(0), " by ", delta->doubleAt(0), " has no end");
  }
  return static_cast<int64_t>(std::max(steps, 0.0));
}

void rangeShape(ShapeCall& call) {
  for (size_t i = 0; i < 3; ++i) {
    if (OpCall::fixed(product(call.shape(i))) != 1) {
      fail(ErrorCode::ShapeMismatch, "start, limit and delta must be scalars");
    }
  }
  if (isFloat(call.dtype())) return call.setShape({floatRangeLength(call)});

  const Dim start = call.dims(0)[0];
  const Dim span = call.dims(1)[0] - start;
  const Dim delta = call.dims(2)[0];
  if (delta == 0) fail(ErrorCode::InvalidArgument, "delta must not be 0");
  if (!delta.isConstant()) return call.setShape({call.unknown()});
  const Dim length = maximum(delta.value() > 0 ? ceilDiv(span, delta) : ceilDiv(-span, -delta), 0);
  call.setShape({length});
  if (length.isConstant() && length.value() <= int64_t{kMaxContents}) {
    Dims contents;
    for (int64_t i = 0; i < length.value(); ++i) contents.push_back(start + delta * i);
    call.setContents(std::move(contents));
  }
}

}  // namespace

std::pair<size_t, size_t> reportedAxes(const Attributes& attributes, size_t rank) {
  const auto clamped = [count = static_cast<int64_t>(rank)](int64_t axis) {
    return static_cast<size_t>(std::clamp<int64_t>(axis < 0 ? axis + count : axis, 0, count));
  };
  const size_t first = clamped(attributes.integer("start"));
  const size_t last = attributes.has("end") ? clamped(attributes.integer("end")) : rank;
  return {first, std::max(first, last) - first};
}

void addShapeOps(OpRegistry& registry) {
  registry.add({.name = "Shape",
                .signature = "data:T -> shape:int64",
                .attributes = "start:int=0, end?:int",
                .traits = kMovesData | kAnyRank,
                .shape = shapeShape});
  registry.add({.name = "Size",
                .signature = "data:T -> size:int64",
                .traits = kMovesData | kAnyRank,
                .expand = [](Expansion& call) -> Values {
                  return {reduce("ReduceProd", shapeOf(call[0]), {0}, false)};
                }});
  registry.add({.name = "ConstantOfShape",
                .signature = "input:index -> output:any",
                .attributes = "value?:tensor",
                .traits = kAnyRank,
                .shape = constantOfShapeShape,
                .expand = [](Expansion& call) -> Values {
                  return {expand(call.builder.constant(fillValue(call.attributes)), {call[0]})};
                }});
  registry.add({.name = "Range",
                .signature = "start:N, limit:N, delta:N -> output:N",
                .attributes = "stash_type:int=1",
                .shape = rangeShape});
}

}  // namespace heddle::ops
