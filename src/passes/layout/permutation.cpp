#include "passes/layout/permutation.h"

#include "graph/expressions.h"
#include "ops/math/matmul.h"
#include "ops/tensor/strided_view.h"
#include "passes/core/rewriter.h"

namespace heddle {

Ints permutationOf(const Node& transpose, size_t rank) {
  return ops::permutationOf(transpose.attributes, rank);
}

Ints inversePermutation(const Ints& permutation) {
  Ints inverse(permutation.size());
  for (size_t axis = 0; axis < inverse.size(); ++axis) {
    inverse[permutation[axis]] = static_cast<int64_t>(axis);
  }
  return inverse;
}

Value transposeOnce(Value x, const Ints& permutation) {
  const Node* before = x.producer("Transpose");
  if (before == nullptr) return transpose(x, permutation);
  const Ints first = permutationOf(*before, x.rank());
  Ints both;
  for (const int64_t axis : permutation) both.push_back(first[axis]);
  return transpose(x.operand(), both);
}

Value transposeLike(Value x, const Node& transpose) {
  return transposeOnce(x, permutationOf(transpose, x.rank()));
}

Value transposeMatrices(Value x) {
  Ints permutation = allAxes(x.rank());
  std::swap(permutation.end()[-2], permutation.back());
  return transposeOnce(x, permutation);
}

Attributes absorbFactorTransposes(Values& factors) {
  Attributes attributes;
  for (size_t i = 0; i < 2; ++i) {
    const Node* transposition = producerOf(factors[i], "Transpose");
    if (transposition == nullptr) continue;
    attributes.set(ops::kFactorPermutations[i], permutationOf(*transposition, factors[i].rank()));
    factors[i] = factors[i].operand();
  }
  return attributes;
}

}  // namespace heddle
