// The shape of a matrix product, for MatMul and for the backends' own forms of it.
#pragma once

#include <array>
#include <string_view>

#include "graph/op_call.h"

namespace heddle::ops {

/// NumPy's rule: leading axes broadcast, and a vector is a row on the left, a column on the right.
Dims matmulShape(OpCall& call, const Dims& a, const Dims& b);

/// The attributes in which a backend's MatMul keeps the Transposes that it has absorbed, one for
/// each factor. A factor without one is read as it is.
inline constexpr std::array<std::string_view, 2> kFactorPermutations{"permA", "permB"};

/// The shape rule of such a MatMul.
void permutedMatMulShape(ShapeCall& call);

}  // namespace heddle::ops
