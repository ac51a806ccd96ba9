#include "ops/nn/head_view.h"

#include <algorithm>

#include "base/text.h"

namespace heddle::ops {

HeadView HeadView::of(const Attributes& attributes, size_t operand) {
  const Ints stored = attributes.intsOr(text("view", operand), {0, 1, 2, 0, kAllHeads});
  HeadView view{.firstHead = stored[3], .heads = stored[4]};
  std::copy_n(stored.begin(), view.axes.size(), view.axes.begin());
  return view;
}

void HeadView::storeIn(Attributes& attributes, size_t operand) const {
  Ints stored(axes.begin(), axes.end());
  stored.insert(stored.end(), {firstHead, heads});
  attributes.set(text("view", operand), std::move(stored));
}

Dims HeadView::seenIn(const Dims& stored) const {
  return {stored[axes[0]], heads == kAllHeads ? stored[axes[1]] : heads, stored[axes[2]],
          stored[3]};
}

Dims HeadView::storing(const Dims& seen) const {
  Dims stored = seen;
  for (size_t i = 0; i < axes.size(); ++i) stored[axes[i]] = seen[i];
  return stored;
}

StridedHeads HeadView::locate(const Shape& stored) const {
  std::array<size_t, 4> lengths{1, 1, 1, 1};
  std::ranges::copy_backward(stored, lengths.end());
  std::array<size_t, 4> strides{};
  for (size_t axis = lengths.size(), stride = 1; axis-- > 0; stride *= lengths[axis]) {
    strides[axis] = lengths[axis] == 1 ? 0 : stride;
  }
  return {.batch = lengths[axes[0]],
          .heads = heads == kAllHeads ? lengths[axes[1]] : static_cast<size_t>(heads),
          .length = lengths[axes[2]],
          .size = lengths[3],
          .offset = static_cast<size_t>(firstHead) * strides[axes[1]],
          .batchStride = strides[axes[0]],
          .headStride = strides[axes[1]],
          .rowStride = strides[axes[2]]};
}

}  // namespace heddle::ops
