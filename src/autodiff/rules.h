// The gradient rules of the built-in operators, in a table for each family. An operator that is in
// none is differentiated through its expansion, and without one has no gradient.
#pragma once

#include <span>
#include <string_view>

#include "autodiff/backward.h"
#include "ops/nn/only_in_training.h"

namespace heddle::autodiff {

using Rule = Values (*)(Backward&);

struct NamedRule {
  std::string_view op;
  Rule rule;
};
using Rules = std::span<const NamedRule>;

Rules controlFlowRules();
Rules elementwiseRules();
Rules movementRules();
Rules normalizationRules();
Rules productRules();
Rules reductionRules();
Rules samplingRules();

using ops::onlyInTraining;

/// Null if there is none.
const Rule* findRule(std::string_view op);

}  // namespace heddle::autodiff
