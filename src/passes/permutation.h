// The algebra of Transpose nodes, for the passes that move and merge them.
#pragma once

#include "graph/builder.h"

namespace heddle {

/// A Transpose node's permutation, the default written out.
Ints permutationOf(const Node& transpose, size_t rank);

Ints inversePermutation(const Ints& permutation);

/// Transposes `x`. If `x` is itself a transposition, the two become one, or none.
Value transposeOnce(Value x, const Ints& permutation);

/// Likewise, for the last two axes.
Value transposeMatrices(Value x);

}  // namespace heddle
