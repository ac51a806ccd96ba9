// The ways in which exporters spell out fused operators, as rules that recognise them. Each family
// has a file, and is listed here.
#pragma once

#include <array>

#include "passes/core/pattern.h"
#include "passes/passes.h"

namespace heddle::spellings {

/// Layer norm and RMS norm.
void addNormalizations(pattern::Rules& rules, const Recognized& wanted);
/// GELU, Swish and HardSwish.
void addActivations(pattern::Rules& rules, const Recognized& wanted);
/// As ONNX's RotaryEmbedding.
void addRotaryEmbedding(pattern::Rules& rules, const Recognized& wanted);
/// As ONNX's Attention, or as the operator of ops/nn/fused_attention.h.
void addAttention(pattern::Rules& rules, const Recognized& wanted);

/// Where the rules of two families match the same value, the earlier family wins.
inline constexpr std::array kFamilies{addNormalizations, addActivations, addRotaryEmbedding,
                                      addAttention};

/// Turns attention weights that are computed transposed into the form that addAttention knows. It
/// is applied first, on its own.
pattern::Rule transposedScores();

}  // namespace heddle::spellings
