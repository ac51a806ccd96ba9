// Activation functions. Each has an expansion; the common ones also have a shape rule and kernels.

#include <cmath>
#include <numbers>

#include "graph/expressions.h"
#include "ops/families.h"
#include "ops/math/elementwise.h"

namespace heddle::ops {
namespace {

/// e^x - 1 and log(1 + x), in forms that keep their digits near zero.
Value expMinusOne(Value x) { return tanh(x * 0.5) * (exp(x) + 1); }

Value logOfOnePlus(Value x) {
  const Value sum = x + 1;
  return log(sum) + (x - (sum - 1)) / sum;  // The second term makes up for the sum's rounding.
}

/// The argument of exp is never positive, so it cannot overflow.
Value softplus(Value x) { return maximum(x, 0) + logOfOnePlus(exp(-abs(x))); }

Value logistic(Value x) {
  const Value negative = less(x, 0);
  const Value e = exp(where(negative, x, -x));
  return where(negative, e, 1) / (e + 1);
}

Value hardSigmoid(Value x, double alpha, double beta) {
  return minimum(maximum(x * alpha + beta, 0), 1);
}

Value leaky(Value x, Term slope) { return where(less(x, 0), binary("Mul", x, slope), x); }

Value elu(Value x, double alpha, double width = 1) {
  const Value negative = width == 1 ? minimum(x, 0) : minimum(x, 0) / width;
  return where(greater(x, 0), x, expMinusOne(negative) * alpha);
}

Value gelu(Value x, bool approximate) {
  const Value step = approximate
                         ? tanh((x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi))
                         : emit("Erf", {x / std::numbers::sqrt2});
  return x * 0.5 * (step + 1);
}

Value shrink(Value x, const Attributes& attributes) {
  // The threshold and the bias are floats even where the operand is not.
  const Value real = isFloat(x.dtype()) ? x : cast(x, DType::Float64);
  const double lambda = attributes.real("lambd");
  const double bias = attributes.real("bias");
  const Value upper = where(greater(real, lambda), real - bias, 0);
  return cast(where(less(real, -lambda), real + bias, upper), x.dtype());
}

/// A function of one operand and the attributes.
struct Activation {
  const char* name;
  const char* signature;
  const char* attributes;
  /// Whether backends have kernels for it, so that it needs a shape rule.
  bool fused;
  Value (*formula)(Value x, const Attributes& a);
  int since = 21;
};

constexpr const char* kXY = "X:F -> Y:F";

constexpr Activation kActivations[] = {
    {"Relu", "X:N -> Y:N", "", true, [](Value x, const Attributes&) { return maximum(x, 0); }},
    {"Sigmoid", kXY, "", true, [](Value x, const Attributes&) { return logistic(x); }},
    {"Gelu", kXY, "approximate:none|tanh=none", true,
     [](Value x, const Attributes& a) { return gelu(x, a.string("approximate") == "tanh"); }},
    {"Swish", kXY, "alpha:float=1", true,
     [](Value x, const Attributes& a) { return x * sigmoid(x * a.real("alpha")); }, 24},
    {"HardSigmoid", kXY, "alpha:float=0.2, beta:float=0.5", true,
     [](Value x, const Attributes& a) { return hardSigmoid(x, a.real("alpha"), a.real("beta")); }},
    {"HardSwish", kXY, "", true,
     [](Value x, const Attributes&) { return x * hardSigmoid(x, 1.0 / 6, 0.5); }},
    {"LeakyRelu", kXY, "alpha:float=0.01", true,
     [](Value x, const Attributes& a) { return leaky(x, a.real("alpha")); }},
    {"Elu", kXY, "alpha:float=1", false,
     [](Value x, const Attributes& a) { return elu(x, a.real("alpha")); }},
    {"Selu", kXY, "alpha:float=1.67326319217681884765625, gamma:float=1.05070102214813232421875",
     false, [](Value x, const Attributes& a) { return elu(x, a.real("alpha")) * a.real("gamma"); }},
    {"Celu", kXY, "alpha:float=1", false,
     [](Value x, const Attributes& a) { return elu(x, a.real("alpha"), a.real("alpha")); }},
    {"Softplus", kXY, "", false, [](Value x, const Attributes&) { return softplus(x); }},
    {"Mish", kXY, "", false, [](Value x, const Attributes&) { return x * tanh(softplus(x)); }},
    {"Softsign", "input:F -> output:F", "", false,
     [](Value x, const Attributes&) { return x / (abs(x) + 1); }},
    {"ThresholdedRelu", kXY, "alpha:float=1", false,
     [](Value x, const Attributes& a) { return where(greater(x, a.real("alpha")), x, 0); }},
    {"Shrink", "input:N -> output:N", "bias:float=0, lambd:float=0.5", false, shrink},
    {"com.microsoft.Gelu", kXY, "", false,
     [](Value x, const Attributes&) { return emit("Gelu", {x}); }},
    {"com.microsoft.QuickGelu", kXY, "alpha:float=1.702", false,
     [](Value x, const Attributes& a) { return x * sigmoid(x * a.real("alpha")); }},
};

void clipShape(ShapeCall& call) {
  for (const size_t bound : {1, 2}) {
    if (call.has(bound)) call.expectEqual(product(call.shape(bound)), 1, "a bound's size and one");
  }
  keepShape(call);
}

Values expandClip(Expansion& call) {
  const auto bound = [&](size_t i) { return call.rank(i) == 0 ? call[i] : reshape(call[i], {}); };
  const Value raised = call.has(1) ? maximum(call[0], bound(1)) : call[0];
  return {call.has(2) ? minimum(raised, bound(2)) : raised};
}

void preluShape(ShapeCall& call) {
  call.expectBroadcastsTo(call.shape(1), call.shape(0));
  keepShape(call);
}

Values biasedGelu(Expansion& call, const char* approximate) {
  if (call.has(1)) call.expectBroadcastsTo(call.shape(1), call.shape(0));
  return {
      emit("Gelu", {call.has(1) ? call[0] + call[1] : call[0]}, {{"approximate", approximate}})};
}

}  // namespace

void addActivationOps(OpRegistry& registry) {
  for (const Activation& activation : kActivations) {
    registry.add({.name = activation.name,
                  .since = activation.since,
                  .signature = activation.signature,
                  .attributes = activation.attributes,
                  .traits = kElementwise,
                  .shape = activation.fused ? keepShape : nullptr,
                  .expand = [&activation](Expansion& call) -> Values {
                    return {activation.formula(call[0], call.attributes)};
                  }});
  }
  registry.add({.name = "Clip",
                .signature = "input:N, min?:N, max?:N -> output:N",
                .traits = kElementwise,
                .shape = clipShape,
                .expand = expandClip});
  registry.add({.name = "PRelu",
                .signature = "X:N, slope:N -> Y:N",
                .traits = kElementwise,
                .shape = preluShape,
                .expand = [](Expansion& call) -> Values { return {leaky(call[0], call[1])}; }});
  registry.add({.name = "com.microsoft.BiasGelu",
                .signature = "A:F, B:F -> C:F",
                .traits = kElementwise,
                .expand = [](Expansion& call) { return biasedGelu(call, "none"); }});
  registry.add({.name = "com.microsoft.FastGelu",
                .signature = "X:F, bias?:F -> Y:F",
                .traits = kElementwise,
                .expand = [](Expansion& call) { return biasedGelu(call, "tanh"); }});
}

}  // namespace heddle::ops
