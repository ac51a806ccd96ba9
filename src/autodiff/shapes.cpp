#include "autodiff/shapes.h"

namespace heddle::autodiff {
namespace {

/// Where a rank is unknown, the axes are found when the graph runs.
Value sumToAnyRank(Value gradient, Value x) {
  const Value missing = shapeOf(shapeOf(gradient)) - shapeOf(shapeOf(x));
  const Value sizes = concat({full(x.builder(), {missing}, DType::Int64, 1), shapeOf(x)}, 0);
  const Value axes = squeeze(emit("NonZero", {equal(sizes, 1)}), {0});
  return reshape(emit("ReduceSum", {gradient, axes}, {{"noop_with_empty_axes", 1}}), {shapeOf(x)});
}

}  // namespace

Value sizesOf(Value x) {
  const std::optional<Ints> sizes = x.type().fixedShape();
  return sizes ? x.builder().ints(*sizes) : shapeOf(x);
}

Value filledLike(Value x, double number) {
  const Value scalar = x.builder().scalar(x.dtype(), number);
  return x.type().shape == Dims() ? scalar : expand(scalar, {sizesOf(x)});
}

Value reshapeLike(Value gradient, Value x) {
  const bool same = x.type().shape && gradient.type().shape == x.type().shape;
  return same ? gradient : reshape(gradient, {sizesOf(x)});
}

Value sumTo(Value gradient, Value x) {
  if (!gradient.type().shape || !x.type().shape) return sumToAnyRank(gradient, x);
  const auto refuse = [&] {
    fail(ErrorCode::ShapeMismatch, "the gradient of ", x.type(), " cannot be ", gradient.type());
  };
  const auto rank = static_cast<int64_t>(gradient.rank());
  const int64_t missing = rank - static_cast<int64_t>(x.rank());
  if (missing < 0) refuse();

  Extents split;
  Ints summed;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Dim& stretched = gradient.dim(axis);
    const Dim own = axis < missing ? 1 : x.dim(axis - missing);
    const bool mayBeOne = own.lowerBound() <= 1 && own.upperBound() >= 1;
    if (own == stretched || !mayBeOne) {
      if (own != stretched && own.isConstant() && stretched.isConstant()) refuse();
      split.emplace_back(dimOf(gradient, axis));
      continue;
    }
    summed.push_back(std::ssize(split));
    if (own == 1) {
      split.emplace_back(dimOf(gradient, axis));
      continue;
    }
    // An axis of m is split into [1, m] if its own size n is m, and into [m, 1] if n is 1.
    const Value size = dimOf(x, axis - missing);
    split.insert(split.end(), {maximum(dimOf(gradient, axis) - size + 1, 0), size});
  }
  if (summed.empty()) return reshapeLike(gradient, x);
  if (std::ssize(split) > rank) gradient = reshape(gradient, split);
  return reshapeLike(reduce("ReduceSum", gradient, summed, missing == 0), x);
}

Value plus(Value a, Value b) {
  if (a && b) return a + b;
  return a ? a : b;
}

Value overCount(Value sum, Value x, const Ints& axes) {
  const Value sizes = gather(sizesOf(x), x.builder().ints(axes), 0);
  // A count may be too large for float16.
  const DType wide = isHalfFloat(sum.dtype()) ? DType::Float32 : sum.dtype();
  return cast(cast(sum, wide) / cast(reduce("ReduceProd", sizes, {0}, false), wide), sum.dtype());
}

Value moveAxes(Value x, size_t from, size_t to, size_t count) {
  const auto first = static_cast<int64_t>(from);
  const Ints moved = sequence(first, first + static_cast<int64_t>(count));
  Ints order = allAxes(x.rank());
  order.erase(order.begin() + first, order.begin() + first + std::ssize(moved));
  order.insert(order.begin() + static_cast<ptrdiff_t>(to), moved.begin(), moved.end());
  return transpose(x, order);
}

}  // namespace heddle::autodiff
