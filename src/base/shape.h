// Concrete shapes, axes, and size arithmetic that cannot overflow unnoticed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/dtype.h"

namespace heddle {

using Ints = std::vector<int64_t>;
using Shape = Ints;

/// The highest rank of any tensor, so that kernels can keep their counters on the stack.
inline constexpr size_t kMaxRank = 16;

/// These fail with `limit-exceeded` where the result does not fit.
int64_t checkedAdd(int64_t a, int64_t b);
int64_t checkedMultiply(int64_t a, int64_t b);
size_t checkedSize(int64_t count);

/// Division that rounds down, and up. The divisor is positive.
constexpr int64_t floorDiv(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr int64_t ceilDiv(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }

/// The product of the dimensions. Fails on a negative one, and past the limit of a tensor. An empty
/// shape has to fit with ones for its zeros, so that each of its sizes and strides does.
size_t elementCount(std::span<const int64_t> shape);
size_t byteCount(DType dtype, std::span<const int64_t> shape);

/// Row-major strides, in elements.
Ints contiguousStrides(std::span<const int64_t> shape);

/// An axis in [-rank, rank) as an index; fails on any other.
size_t normalizeAxis(int64_t axis, size_t rank);

/// The same for several axes, in their order; fails on a repeated one.
Ints normalizeAxes(std::span<const int64_t> axes, size_t rank);

/// first, first + 1, ..., last - 1.
Ints sequence(int64_t first, int64_t last);
/// 0, 1, ..., rank - 1.
Ints allAxes(size_t rank);

}  // namespace heddle
