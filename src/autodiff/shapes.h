// Giving a gradient the shape of its value, and other expressions that rules share.
#pragma once

#include "graph/expressions.h"

namespace heddle::autodiff {

/// shapeOf(x), but a constant where it can be, so that a gradient does not need `x` for it.
Value sizesOf(Value x);

/// A tensor of one number, with the shape and dtype of `x`.
Value filledLike(Value x, double number);

/// `gradient`, which has as many elements as `x`, in the shape of `x`.
Value reshapeLike(Value gradient, Value x);

/// Undoes broadcasting: sums `gradient` along each axis over which `x` was stretched. That includes
/// a symbolic dimension of `x` which turns out to be 1 only in some runs.
Value sumTo(Value gradient, Value x);

/// The sum, where an omitted value is zero.
Value plus(Value a, Value b);

/// `sum` divided by the product of the sizes of `x` along these axes.
Value overCount(Value sum, Value x, const Ints& axes);

/// Moves `count` neighbouring axes from the place `from` to the place `to`.
Value moveAxes(Value x, size_t from, size_t to, size_t count = 1);

}  // namespace heddle::autodiff
