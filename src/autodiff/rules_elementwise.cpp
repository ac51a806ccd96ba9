// Gradients of elementwise operators. The sweep undoes their broadcasting.
#include <cmath>
#include <numbers>

#include "autodiff/rules.h"
#include "autodiff/shapes.h"
#include "ops/nn/gradients.h"

namespace heddle::autodiff {
namespace {

/// The rule of a function of one operand, whose formula gives that operand's gradient.
template <Value (*kFormula)(const Backward&)>
Values unary(Backward& c) {
  return Values(1, kFormula(c));
}
#define HEDDLE_UNARY(formula) unary<+[](const Backward& c) { return formula; }>

/// For steps, and for results that do not depend on the operands' elements.
Values zero(Backward& /*c*/) { return {}; }

Value apply(const char* op, Value x) { return emit(op, {x}); }
Value square(Value x) { return x * x; }

/// The gradient of a function whose slope is 1 for positive numbers.
Value rectified(const Backward& c, Term slopeBelow) {
  return where(greater(c.x, 0), c.g, binary("Mul", c.g, slopeBelow));
}

/// It reads the result, so that the operand can stay inside the product that computes it.
Value relu(const Backward& c) {
  const Node* pool = c.g.producer("heddle.PoolGradient");
  const bool isPooled =
      pool != nullptr && c.g.operand(0) == c.y && pool->attributes.string("reduction") == "max";
  if (!isPooled) return where(greater(c.y, 0), c.g, 0);
  // Only the maxima have gradients, and there are fewer of them to test. This MaxPool merges with
  // the one that was written.
  const Value maxima = emit("MaxPool", {c.y}, ops::poolWindow(pool->attributes));
  const Value passed = where(greater(maxima, 0), c.g.operand(1), 0);
  return emit("heddle.PoolGradient", {c.y, passed}, pool->attributes);
}

Value gelu(const Backward& c) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  const Value x = c.x;
  if (c.attributes.string("approximate") == "none") {
    const Value density = exp(square(x) * -0.5) * (inv_sqrtpi / sqrt2);
    return c.g * (apply("Erf", x * (1 / sqrt2)) * 0.5 + 0.5 + x * density);
  }
  // The step is a sigmoid of x (a + b x²).
  constexpr double kLinear = 2 * sqrt2 * inv_sqrtpi;
  constexpr double kCubic = kLinear * 0.044715;
  const Value step = sigmoid(x * (square(x) * kCubic + kLinear));
  return c.g * (step + step * (1 - step) * x * (square(x) * (3 * kCubic) + kLinear));
}

Value selu(const Backward& c) {
  const double gamma = c.attributes.real("gamma");
  return c.g * where(greater(c.x, 0), gamma, c.y + gamma * c.attributes.real("alpha"));
}

Values power(Backward& c) {
  const Value exponent = cast(c[1], c.dtype());
  // x⁰ and 0ᵖ are constants, where the formulas would multiply zero by infinity.
  const Value lowered = where(equal(exponent, 0), 1, exponent - 1);
  const Value logarithm = log(where(equal(c.x, 0), 1, c.x));
  return {c.g * exponent * binary("Pow", c.x, lowered), cast(c.g * c.y * logarithm, c.dtype(1))};
}

/// Operands that tie share the gradient.
Values extreme(Backward& c) {
  Values shares;
  Value ties;
  for (const Value operand : c.inputs()) {
    shares.push_back(cast(equal(operand, c.y), c.dtype()));
    ties = plus(ties, shares.back());
  }
  const Value each = c.g / ties;
  for (Value& share : shares) share = share * each;
  return shares;
}

/// An element that equals a bound keeps its gradient.
Values clip(Backward& c) {
  Value y = c.x;
  for (const size_t side : {1, 2}) {
    if (!c.has(side)) continue;
    const Value bound = reshape(c[side], {});
    y = where(side == 1 ? less(y, bound) : greater(y, bound), bound, y);
  }
  return c.through({y});
}

Values dropout(Backward& c) {
  if (!c.has(2)) return {c.g};
  const Tensor& training = c.info(2).constant;
  if (training.size() == 1 && training.intAt(0) == 0) return {c.g};
  Values results = c.results();
  if (results.size() < 2) {
    results = c.builder.add(c.node.op, c.inputs(), c.attributes, 2);
    c.repeatAs({results[0]});
  }
  const Value asked = c[1] ? reshape(cast(c[1], c.dtype()), {}) : c.builder.scalar(c.dtype(), 0.5);
  const Value scale = 1 / (1 - where(reshape(c[2], {}), asked, 0));
  return {onlyInTraining(where(results[1], c.g * scale, 0))};
}

constexpr NamedRule kElementwiseRules[] = {
    {"Neg", HEDDLE_UNARY(-c.g)},
    {"Abs", HEDDLE_UNARY(c.g* apply("Sign", c.x))},
    {"Reciprocal", HEDDLE_UNARY(-c.g* square(c.y))},
    {"Sqrt", HEDDLE_UNARY(c.g * 0.5 / c.y)},
    {"Exp", HEDDLE_UNARY(c.g* c.y)},
    {"Log", HEDDLE_UNARY(c.g / c.x)},
    {"Erf", HEDDLE_UNARY(c.g* exp(-square(c.x)) * (2 * std::numbers::inv_sqrtpi))},
    {"Sin", HEDDLE_UNARY(c.g* apply("Cos", c.x))},
    {"Cos", HEDDLE_UNARY(-c.g* apply("Sin", c.x))},
    {"Tan", HEDDLE_UNARY(c.g * (1 + square(c.y)))},
    {"Asin", HEDDLE_UNARY(c.g / sqrt(1 - square(c.x)))},
    {"Acos", HEDDLE_UNARY(-c.g / sqrt(1 - square(c.x)))},
    {"Atan", HEDDLE_UNARY(c.g / (1 + square(c.x)))},
    {"Sinh", HEDDLE_UNARY(c.g* apply("Cosh", c.x))},
    {"Cosh", HEDDLE_UNARY(c.g* apply("Sinh", c.x))},
    {"Tanh", HEDDLE_UNARY(c.g * (1 - square(c.y)))},
    {"Asinh", HEDDLE_UNARY(c.g / sqrt(square(c.x) + 1))},
    {"Acosh", HEDDLE_UNARY(c.g / sqrt(square(c.x) - 1))},
    {"Atanh", HEDDLE_UNARY(c.g / (1 - square(c.x)))},
    {"Cast", HEDDLE_UNARY(cast(c.g, c.dtype()))},

    {"Relu", unary<relu>},
    {"Sigmoid", HEDDLE_UNARY(c.g* c.y * (1 - c.y))},
    {"Softplus", HEDDLE_UNARY(c.g* sigmoid(c.x))},
    {"LeakyRelu", HEDDLE_UNARY(rectified(c, c.attributes.real("alpha")))},
    {"Elu", HEDDLE_UNARY(rectified(c, c.y + c.attributes.real("alpha")))},
    {"Celu", HEDDLE_UNARY(rectified(c, c.y / c.attributes.real("alpha") + 1))},
    {"Selu", unary<selu>},
    {"Gelu", unary<gelu>},
    {"Clip", clip},
    {"Dropout", dropout},

    {"Add", [](Backward& c) -> Values { return {c.g, c.g}; }},
    {"Sub", [](Backward& c) -> Values { return {c.g, -c.g}; }},
    {"Mul", [](Backward& c) -> Values { return {c.g * c[1], c.g * c[0]}; }},
    {"Div", [](Backward& c) -> Values { return {c.g / c[1], -(c.g / c[1]) * c.y}; }},
    {"Mod", [](Backward& c) -> Values { return {c.g, c.g * apply("Round", (c.y - c.x) / c[1])}; }},
    {"Where", [](Backward& c) -> Values { return {{}, where(c.x, c.g, 0), where(c.x, 0, c.g)}; }},
    {"Pow", power},
    {"Max", extreme},
    {"Min", extreme},

    {"Floor", zero},
    {"Ceil", zero},
    {"Round", zero},
    {"Sign", zero},
    {"Hardmax", zero},
    {"Bernoulli", zero},
    {"RandomNormalLike", zero},
    {"RandomUniformLike", zero},
};

}  // namespace

Rules elementwiseRules() { return kElementwiseRules; }

}  // namespace heddle::autodiff
