#include <numbers>

#include "graph/expressions.h"
#include "passes/recognize/spellings.h"

namespace heddle::spellings {
namespace {

using namespace pattern;

/// a * b * c, however it is bracketed.
Pattern productOf(const Pattern& a, const Pattern& b, const Pattern& c) {
  return anyOf({a * b * c, a * c * b, b * c * a});
}

Rule activation(const Pattern& pattern, const Pattern& x, const char* name,
                const Attributes& attributes = {}) {
  return {name, pattern, [=](Match& m) {
            return isFloat(m.info(x).type.dtype) ? emit(name, {m[x]}, attributes) : Value();
          }};
}

void addGelu(Rules& rules) {
  const Pattern x = any();
  const Pattern scaled =
      anyOf({x / number(std::numbers::sqrt2), x * number(1 / std::numbers::sqrt2)});

  const Pattern slope = number(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  const Pattern cubic = number(0.044715);
  const Pattern cube = anyOf({op("Pow", {x, number(3)}), square(x) * x});
  const Pattern polynomial = anyOf({(x + anyOf({cube * cubic, x * cubic * x * x})) * slope,
                                    x * slope * (productOf(x, x, cubic) + number(1))});

  // TensorFlow writes erfc(-x / sqrt(2)), which its exporter turns into 1 - erf.
  const Pattern negated = anyOf(
      {op("Neg", {x}) * number(1 / std::numbers::sqrt2), x * number(-1 / std::numbers::sqrt2)});
  const Pattern exact = anyOf({op("Erf", {scaled}) + number(1), number(1) - op("Erf", {negated})});

  const auto gated = [&](const Pattern& curve) { return productOf(x, curve, number(0.5)); };
  rules.push_back(activation(gated(exact), x, "Gelu"));
  rules.push_back(activation(gated(op("Tanh", {polynomial}) + number(1)), x, "Gelu",
                             {{"approximate", "tanh"}}));
}

Rule swish() {
  const Pattern x = any();
  return activation(x * op("Sigmoid", {x}), x, "Swish");
}

Rule hardSwish() {
  const Pattern x = any();
  const Pattern gate = op("HardSigmoid", {x});
  const auto replace = [=](Match& m) -> Outcome {
    const Attributes& attributes = m.node(gate).attributes;
    if (static_cast<float>(attributes.real("alpha")) != 1.0F / 6 ||
        attributes.real("beta") != 0.5) {
      return decline("alpha is not 1/6, or beta is not 1/2");
    }
    return emit("HardSwish", {m[x]});
  };
  return {"HardSwish", x * gate, replace};
}

}  // namespace

void addActivations(Rules& rules, const Recognized& wanted) {
  addGelu(rules);
  if (!wanted.activations) return;
  rules.push_back(swish());
  rules.push_back(hardSwish());
}

}  // namespace heddle::spellings
