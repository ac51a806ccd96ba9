#include "passes/permutation.h"

#include "graph/expressions.h"
#include "ops/strided_view.h"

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

Value transposeMatrices(Value x) {
  Ints permutation = allAxes(x.rank());
  std::swap(permutation.end()[-2], permutation.back());
  return transposeOnce(x, permutation);
}

}  // namespace heddle
