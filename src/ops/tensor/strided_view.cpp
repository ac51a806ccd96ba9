#include "ops/tensor/strided_view.h"

#include <algorithm>

#include "base/error.h"

namespace heddle::ops {

void StridedView::narrow(size_t axis, int64_t start, int64_t count, int64_t step) {
  shape[axis] = count;
  // A start or step that is never used may be large enough to overflow.
  if (count > 0) offset += start * strides[axis];
  if (count > 1) strides[axis] *= step;
}

size_t StridedView::locate(size_t index) const {
  auto rest = static_cast<int64_t>(index);
  int64_t position = offset;
  for (size_t axis = shape.size(); axis-- > 0;) {
    position += rest % shape[axis] * strides[axis];
    rest /= shape[axis];
  }
  return static_cast<size_t>(position);
}

Ints permutationOf(const Attributes& attributes, size_t rank) {
  if (!attributes.has("perm")) {
    Ints reversed = allAxes(rank);
    std::ranges::reverse(reversed);
    return reversed;
  }
  const Ints& permutation = attributes.ints("perm");
  if (permutation.size() != rank) {
    fail(ErrorCode::InvalidArgument, "perm ", permutation, " does not name each of ", rank,
         " axes");
  }
  return normalizeAxes(permutation, rank);
}

StridedView transposedView(const Shape& input, const Ints& permutation) {
  const Ints strides = contiguousStrides(input);
  StridedView view;
  for (const int64_t axis : permutation) {
    view.shape.push_back(input[static_cast<size_t>(axis)]);
    view.strides.push_back(strides[static_cast<size_t>(axis)]);
  }
  return view;
}

StridedView broadcastView(const Shape& input, const Shape& output) {
  const Ints strides = contiguousStrides(input);
  const size_t added = output.size() - input.size();
  StridedView view{output, Ints(output.size(), 0)};
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (input[axis] != 1) view.strides[added + axis] = strides[axis];
  }
  return view;
}

StridedView tiledView(const Shape& input, const Shape& output) {
  const Ints strides = contiguousStrides(input);
  StridedView view{Shape(2 * input.size()), Ints(2 * input.size(), 0)};
  for (size_t axis = 0; axis < input.size(); ++axis) {
    view.shape[2 * axis] = output[axis] / std::max<int64_t>(input[axis], 1);
    view.shape[2 * axis + 1] = input[axis];
    view.strides[2 * axis + 1] = strides[axis];
  }
  return view;
}

}  // namespace heddle::ops
