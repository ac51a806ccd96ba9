// The product by the transpose of a MatMulNBits's matrix, which is that operator's gradient.
#pragma once

#include <string_view>

#include "graph/builder.h"

namespace heddle::ops {

/// It has the first four operands and the attributes of the MatMulNBits whose weights it reads. Its
/// rows have N elements, and those of its result have K.
inline constexpr std::string_view kTransposedNBits = "heddle.TransposedNBitsProduct";

Value transposedNBitsProduct(ListOf<Value> operands, const Attributes& attributes);

}  // namespace heddle::ops
