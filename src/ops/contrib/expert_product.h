// The dense layer of a mixture of experts. It is in no registry: MoE's expansion makes it.
#pragma once

#include <string_view>

#include "graph/builder.h"

namespace heddle::ops {

/// Multiplies each row of a matrix by the weights of its own expert, and adds that expert's bias.
///
/// The operands and attributes are those of MatMulNBits, with a first axis of experts on all but
/// the rows. Without scales the weights are floats, [experts, N, K]. A last operand has each row's
/// expert, which must be in range. Adjacent rows of one expert share the reading of its weights.
inline constexpr std::string_view kExpertProduct = "heddle.ExpertProduct";
inline constexpr size_t kExpertOfRow = 6;

Value expertProduct(const Values& operands, const Attributes& attributes);

}  // namespace heddle::ops
