#include "base/shape.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace heddle {
namespace {

/// The elements of a shape, which have to fit a tensor at `bits` each.
size_t checkedCount(std::span<const int64_t> shape, int bits) {
  int64_t count = 1;
  bool empty = false;
  for (const int64_t dim : shape) {
    if (dim < 0) {
      fail(ErrorCode::ShapeMismatch, "the shape ", Shape(shape.begin(), shape.end()),
           " has a negative dimension");
    }
    empty = empty || dim == 0;
    count = std::min(count * std::clamp<int64_t>(dim, 1, kMaxTensorBytes + 1), kMaxTensorBytes + 1);
  }
  if (count * std::max(bits, 8) > kMaxTensorBytes * 8) {
    fail(ErrorCode::LimitExceeded, "the shape ", Shape(shape.begin(), shape.end()),
         " is too large: a tensor may take ", kMaxTensorBytes, " bytes");
  }
  return empty ? 0 : static_cast<size_t>(count);
}

}  // namespace

int64_t checkedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) {
    fail(ErrorCode::LimitExceeded, "the size ", a, " + ", b, " is too large");
  }
  return sum;
}

int64_t checkedMultiply(int64_t a, int64_t b) {
  // Most sizes are small, and wasm has no overflow flag to make the general case quick.
  if (a == static_cast<int32_t>(a) && b == static_cast<int32_t>(b)) return a * b;
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    fail(ErrorCode::LimitExceeded, "the size ", a, " * ", b, " is too large");
  }
  return product;
}

size_t checkedSize(int64_t count) {
  if (count < 0 || count > kMaxTensorBytes) {
    fail(ErrorCode::LimitExceeded, "a size of ", count, " is more than memory can address");
  }
  return static_cast<size_t>(count);
}

size_t elementCount(std::span<const int64_t> shape) { return checkedCount(shape, 8); }

size_t byteCount(DType dtype, std::span<const int64_t> shape) {
  const int bits = bitsOf(dtype);
  return static_cast<size_t>((uint64_t{checkedCount(shape, bits)} * bits + 7) / 8);
}

Ints contiguousStrides(std::span<const int64_t> shape) {
  Ints strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

size_t normalizeAxis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) {
    fail(ErrorCode::InvalidArgument, "axis ", axis, " is out of range for rank ", rank);
  }
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

Ints normalizeAxes(std::span<const int64_t> axes, size_t rank) {
  if (rank > kMaxRank) {
    fail(ErrorCode::LimitExceeded, "rank ", rank, " is above the limit of ", kMaxRank);
  }
  Ints normal;
  for (const int64_t axis : axes) {
    const auto index = static_cast<int64_t>(normalizeAxis(axis, rank));
    if (std::ranges::count(normal, index) > 0) {
      fail(ErrorCode::InvalidArgument, "axis ", axis, " is given twice");
    }
    normal.push_back(index);
  }
  return normal;
}

Ints sequence(int64_t first, int64_t last) {
  Ints values;
  for (int64_t value = first; value < last; ++value) values.push_back(value);
  return values;
}

Ints allAxes(size_t rank) { return sequence(0, static_cast<int64_t>(rank)); }

}  // namespace heddle
