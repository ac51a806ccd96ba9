#include "ops/nn/recurrent_activations.h"

#include <algorithm>
#include <cctype>

#include "graph/expressions.h"

namespace heddle::ops {
namespace {

struct Function {
  std::string_view name;
  bool takesAlpha = false;
  bool takesBeta = false;
};

constexpr Function kFunctions[] = {
    {"Relu"},
    {"Tanh"},
    {"Sigmoid"},
    {"Softsign"},
    {"Softplus"},
    {"LeakyRelu", true},
    {"ThresholdedRelu", true},
    {"Elu", true},
    {"Affine", true, true},
    {"ScaledTanh", true, true},
    {"HardSigmoid", true, true},
};

/// Exporters differ in how they capitalise these names.
const Function& functionNamed(std::string_view name) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  for (const Function& function : kFunctions) {
    if (std::ranges::equal(function.name, name, {}, lower, lower)) return function;
  }
  fail(ErrorCode::InvalidArgument, "there is no activation named \"", name, "\"");
}

/// Moves the next entry of a list attribute, if one is left, into a function's settings.
void takeSetting(const Attributes& attributes, std::string_view list, size_t& taken,
                 GateActivation& activation, std::string_view setting) {
  if (!attributes.has(list) || taken == attributes.reals(list).size()) return;
  activation.settings.set(setting, attributes.reals(list)[taken++]);
}

}  // namespace

Value GateActivation::operator()(Value x) const {
  const auto setting = [&](std::string_view key, double fallback) {
    return settings.has(key) ? settings.real(key) : fallback;
  };
  if (name == "Affine") return x * setting("alpha", 1) + setting("beta", 0);
  if (name == "ScaledTanh") return tanh(x * setting("beta", 1)) * setting("alpha", 1);
  return emit(name, {x}, settings);
}

std::vector<GateActivation> gateActivations(const Attributes& attributes,
                                            std::span<const std::string_view> defaults,
                                            size_t directions) {
  const size_t count = defaults.size() * directions;
  std::vector<GateActivation> activations(count);
  if (!attributes.has("activations")) {
    for (size_t i = 0; i < count; ++i) activations[i].name = defaults[i % defaults.size()];
    return activations;
  }

  // RNN's schema defaults to functions for two directions, so a spare set is no error.
  const std::vector<std::string>& names = attributes.strings("activations");
  if (names.size() != count && names.size() != 2 * defaults.size()) {
    fail(ErrorCode::InvalidArgument, "activations must name ", count, " functions, not ",
         names.size());
  }
  size_t alphas = 0;
  size_t betas = 0;
  for (size_t i = 0; i < count; ++i) {
    const Function& function = functionNamed(names[i]);
    GateActivation& next = activations[i];
    next.name = function.name;
    if (function.takesAlpha) takeSetting(attributes, "activation_alpha", alphas, next, "alpha");
    if (function.takesBeta) takeSetting(attributes, "activation_beta", betas, next, "beta");
  }
  return activations;
}

}  // namespace heddle::ops
