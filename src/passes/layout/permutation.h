// The algebra of Transpose nodes, for the passes that move and merge them.
#pragma once

#include "graph/builder.h"

namespace heddle {

/// A Transpose node's permutation, the default written out.
Ints permutationOf(const Node& transpose, size_t rank);

Ints inversePermutation(const Ints& permutation);

/// Transposes `x`. If `x` is itself a transposition, the two become one, or none.
Value transposeOnce(Value x, const Ints& permutation);

/// Likewise, with the permutation of a Transpose node.
Value transposeLike(Value x, const Node& transpose);

/// Likewise, for the last two axes.
Value transposeMatrices(Value x);

/// Replaces each of a matrix product's two factors that is a Transpose by what was transposed.
/// Returns the attributes, ops::kFactorPermutations, with which the product then reads them.
Attributes absorbFactorTransposes(Values& factors);

}  // namespace heddle
