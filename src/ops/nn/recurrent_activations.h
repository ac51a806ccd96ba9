// The activation functions that RNN, GRU and LSTM name in their attributes.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "graph/builder.h"

namespace heddle::ops {

struct GateActivation {
  Value operator()(Value x) const;

  /// An operator's name, or "Affine" or "ScaledTanh".
  std::string_view name;
  /// `alpha` and `beta`, where they are given.
  Attributes settings;
};

/// For each direction in turn, as many functions as `defaults` has: those in `activations`, with
/// their shares of `activation_alpha` and `activation_beta`, or else the defaults.
std::vector<GateActivation> gateActivations(const Attributes& attributes,
                                            std::span<const std::string_view> defaults,
                                            size_t directions);

}  // namespace heddle::ops
