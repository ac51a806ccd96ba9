#include "base/box.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace heddle {
namespace {

/// Its strides are in bytes.
struct CopyAxis {
  size_t size;
  size_t sourceStride;
  size_t targetStride;
};

void copyLines(const std::byte* source, std::byte* target, std::span<const CopyAxis> axes,
               size_t lineBytes) {
  if (axes.empty()) {
    std::memcpy(target, source, lineBytes);
    return;
  }
  const auto [size, sourceStride, targetStride] = axes[0];
  // Interleaved columns make a line of each element, which is too little to be worth a call.
  const size_t lastBytes = axes.size() == 1 ? lineBytes : 0;
  for (size_t i = 0; i < size; ++i) {
    const std::byte* from = source + i * sourceStride;
    std::byte* to = target + i * targetStride;
    switch (lastBytes) {
      case 2: std::memcpy(to, from, 2); break;
      case 4: std::memcpy(to, from, 4); break;
      default: copyLines(from, to, axes.subspan(1), lineBytes);
    }
  }
}

}  // namespace

std::optional<Box> Box::intersect(const Box& other) const {
  Box common = *this;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t end = std::min(start[axis] + shape[axis], other.start[axis] + other.shape[axis]);
    common.start[axis] = std::max(start[axis], other.start[axis]);
    if (end <= common.start[axis]) return std::nullopt;
    common.shape[axis] = end - common.start[axis];
  }
  return common;
}

Box Box::relativeTo(const Ints& origin) const {
  Box moved = *this;
  for (size_t axis = 0; axis < start.size(); ++axis) moved.start[axis] -= origin[axis];
  return moved;
}

// A reshape splits and merges axes only within groups that have as many elements in both shapes. In
// each group the viewed box spans a range of positions, and whole rows of the base cover that.
Cover::Cover(const Box& viewed, const Shape& view, const Shape& base)
    : box(Box::whole(base)), strides(view.size()) {
  int64_t covered = 1;
  for (size_t viewAxis = view.size(), baseAxis = base.size(); viewAxis > 0 || baseAxis > 0;) {
    const size_t baseEnd = baseAxis;
    int64_t viewSize = 1;
    int64_t baseSize = 1;
    int64_t lowest = 0;
    int64_t highest = 0;
    do {
      if (viewAxis == 0 || baseSize < viewSize) {
        baseSize *= base[--baseAxis];
      } else {
        strides[--viewAxis] = viewSize * covered;
        lowest += viewed.start[viewAxis] * viewSize;
        highest += (viewed.start[viewAxis] + viewed.shape[viewAxis] - 1) * viewSize;
        viewSize *= view[viewAxis];
      }
    } while (viewSize != baseSize);

    int64_t row = baseSize;
    for (size_t axis = baseAxis; axis < baseEnd && lowest / row == highest / row; ++axis) {
      row /= base[axis];
      box.start[axis] = lowest / row % base[axis];
      box.shape[axis] = highest / row - lowest / row + 1;
    }
    first += static_cast<size_t>(lowest % row * covered);
    covered *= (highest / row - lowest / row + 1) * row;
  }
}

void copyIntoBox(const std::byte* source, const Ints& strides, const Tensor& target,
                 const Box& box) {
  const Ints targetStrides = contiguousStrides(target.shape());
  const size_t width = widthOf(target.dtype());
  // A line is what is consecutive on both sides: the axes from `outer` on.
  size_t outer = box.shape.size();
  int64_t length = 1;
  while (outer > 0 && strides[outer - 1] == length && targetStrides[outer - 1] == length) {
    length *= box.shape[--outer];
  }
  std::vector<CopyAxis> axes;
  for (size_t axis = 0; axis < outer; ++axis) {
    axes.push_back({static_cast<size_t>(box.shape[axis]),
                    static_cast<size_t>(strides[axis]) * width,
                    static_cast<size_t>(targetStrides[axis]) * width});
  }
  const auto corner = static_cast<size_t>(
      std::inner_product(box.start.begin(), box.start.end(), targetStrides.begin(), int64_t{0}));
  copyLines(source, target.data() + corner * width, axes, static_cast<size_t>(length) * width);
}

}  // namespace heddle
