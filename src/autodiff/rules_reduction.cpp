// Gradients of reductions, of running sums and products, and of pools.
#include <algorithm>

#include "autodiff/rules.h"
#include "autodiff/shapes.h"
#include "ops/math/reduction.h"
#include "ops/nn/gradients.h"

namespace heddle::autodiff {
namespace {

/// A reduction's axes, result and gradient, the last two with those axes kept.
struct Reduced {
  explicit Reduced(const Backward& c)
      : axes(ops::reducedAxes(c.has(1) ? c.ints(1) : Ints(), c.rank(), c.attributes)),
        y(c.attributes.flag("keepdims") ? c.y : unsqueeze(c.y, axes)),
        g(c.attributes.flag("keepdims") ? c.g : unsqueeze(c.g, axes)) {}

  Value sum(Value x) const { return reduce("ReduceSum", x, axes, true); }

  Ints axes;
  Value y;
  Value g;
};

Values sum(Backward& c) { return {expand(Reduced(c).g, {sizesOf(c.x)})}; }

Values mean(Backward& c) {
  const Reduced r(c);
  return {expand(overCount(r.g, c.x, r.axes), {sizesOf(c.x)})};
}

/// Elements that tie share the gradient.
Values reduceToExtreme(Backward& c) {
  const Reduced r(c);
  const Value won = cast(equal(c.x, r.y), c.dtype());
  return {won * (r.g / r.sum(won))};
}

/// The product of the other elements, which a division does not give where one is zero.
Values product(Backward& c) {
  const Reduced r(c);
  const Value isZero = cast(equal(c.x, 0), c.dtype());
  const Value others = reduce("ReduceProd", c.x + isZero, r.axes, true) / (c.x + isZero);
  return {where(equal(r.sum(isZero), isZero), r.g * others, 0)};
}

/// `gradient / norm`, or zero at the origin, where a norm has a corner.
Value overNorm(Value gradient, Value norm) {
  const Value isOrigin = equal(norm, 0);
  return where(isOrigin, 0, gradient / where(isOrigin, 1, norm));
}

Values euclideanNorm(Backward& c) {
  const Reduced r(c);
  return {c.x * overNorm(r.g, r.y)};
}

/// For each element, the sum over the results that it is part of.
Value sumOfLater(const Backward& c, Value terms) {
  return emit("CumSum", {terms, c[1]},
              Attributes(c.attributes).set("reverse", !c.attributes.flag("reverse")));
}

/// The first zero is the one element whose gradient a division does not give. Later ones get none.
Values runningProduct(Backward& c) {
  const Value isZero = cast(equal(c.x, 0), c.dtype());
  const Value isFirst =
      equal(isZero * emit("CumSum", {isZero, c[1]}, c.attributes.select({"reverse"})), 1);
  const Value without = emit("CumProd", {where(isFirst, 1, c.x), c[1]}, c.attributes);
  return {where(isFirst, sumOfLater(c, c.g * without), sumOfLater(c, c.g * c.y) / (c.x + isZero))};
}

/// Hands each window's gradient to its largest element, or to all of them.
Value spread(const Backward& c, Value gradient, const char* reduction) {
  return emit("heddle.PoolGradient", {c.x, gradient},
              ops::poolWindow(c.attributes).set("reduction", reduction));
}

/// Whether a window may reach past the end of the padded input, and so average fewer taps.
bool mayOverhang(const Backward& c) {
  if (c.attributes.flag("ceil_mode")) return true;
  const Ints& kernel = c.attributes.ints("kernel_shape");
  const Ints dilations = c.attributes.intsOr("dilations", {});
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const int64_t reach = (kernel[axis] - 1) * (dilations.empty() ? 1 : dilations[axis]);
    if (c.shape()[axis + 2].lowerBound() <= reach) return true;
  }
  return false;
}

Values averagePool(Backward& c) {
  const Attributes& attributes = c.attributes;
  const Ints& kernel = attributes.ints("kernel_shape");
  const Value each = c.g / OpCall::fixed(heddle::product(toDims(kernel)));
  const bool padded = attributes.string("auto_pad").starts_with("SAME") ||
                      std::ranges::any_of(attributes.intsOr("pads", {}), std::identity());
  if (!mayOverhang(c) && (!padded || attributes.flag("count_include_pad"))) {
    return {spread(c, each, "sum")};
  }
  // Pooling ones gives the taps inside the input over those that count, and then over all taps.
  const auto rank = static_cast<int64_t>(c.rank());
  const Value ones = full(c.builder, {1, 1, slice(sizesOf(c.x), 0, 2, rank)}, c.dtype(), 1);
  const Value overCounted = emit("AveragePool", {ones}, attributes);
  const Value pads = ops::coveringPads(attributes, c.x, c.y, c.builder.ints(kernel));
  const Value overAll = emit("AveragePool", {ops::padImage(ones, pads)},
                             attributes.select({"kernel_shape", "strides", "dilations"}));
  return {spread(c, each * overNorm(overCounted, overAll), "sum")};
}

Values lpPool(Backward& c) {
  const auto lowered = [&](Value x) { return binary("Pow", x, c.attributes.integer("p") - 1); };
  return {emit("Sign", {c.x}) * lowered(abs(c.x)) * spread(c, overNorm(c.g, lowered(c.y)), "sum")};
}

constexpr NamedRule kReductionRules[] = {
    {"ReduceSum", sum},
    {"ReduceMean", mean},
    {"ReduceMax", reduceToExtreme},
    {"ReduceMin", reduceToExtreme},
    {"ReduceProd", product},
    {"ReduceL2", euclideanNorm},
    {"CumSum", [](Backward& c) -> Values { return {sumOfLater(c, c.g)}; }},
    {"CumProd", runningProduct},
    {"MaxPool", [](Backward& c) -> Values { return {spread(c, c.g, "max")}; }},
    {"AveragePool", averagePool},
    {"LpPool", lpPool},
};

}  // namespace

Rules reductionRules() { return kReductionRules; }

}  // namespace heddle::autodiff
