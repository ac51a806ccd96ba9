// Lazy tensors, whose elements are produced on demand: from a file, or from other tensors. With
// them a weight can pass to a device piece by piece, and never be in the engine's memory as a
// whole.
//
// Code that knows nothing of this is still right, since reading a lazy tensor's elements in the
// usual ways loads all of them for good. The functions here read a part and keep nothing. They take
// any tensor whose elements are whole bytes and no strings, lazy or not.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "base/box.h"
#include "base/tensor.h"

namespace heddle {

/// How much of a tensor is handled at once. A few such pieces are alive while one is produced.
inline constexpr size_t kLazyPieceBytes = size_t{16} << 20;

/// Consecutive elements, in row-major order.
struct ElementRange {
  size_t first = 0;
  size_t count = 0;
};

/// How the elements of a lazy tensor come about.
struct Recipe {
  /// That of the tensor, or any other of the same size.
  Shape shape;
  /// Gives the elements of a box of `shape` that is not empty, in a tensor of any shape.
  std::function<Tensor(const Box&)> produce;
  /// How many reads of other tensors one element may take, at all depths together.
  size_t cost = 1;
  /// For float32 that was only widened, the same numbers in float16.
  Tensor halves;
  /// For a matrix that was only transposed, the matrix as it was.
  Tensor transposed;
};

/// Whether tensors of this dtype can be lazy.
bool canBeLazy(DType dtype);

Tensor lazyTensor(DType dtype, Recipe recipe);

/// Gives a range of some tensor's elements, in a tensor of any shape.
using RangeReader = std::function<Tensor(ElementRange)>;
/// A lazy tensor of elements that are at hand in their own order, as they are in a file.
Tensor lazyTensor(DType dtype, const Shape& shape, RangeReader read);

/// A tensor, and where its first element lies within another. It may reach past that one's edges.
struct Placed {
  Tensor tensor;
  Ints start;
};
/// A lazy tensor of parts that do not overlap, and of zeros where there is none.
Tensor collage(DType dtype, const Shape& shape, std::vector<Placed> parts);
/// A lazy tensor of `count` positions of one axis, from `first` on.
Tensor lazySlice(const Tensor& tensor, size_t axis, int64_t first, int64_t count);

/// Recipe::cost, or 1 for a tensor that is not lazy.
size_t costOf(const Tensor& tensor);
/// Recipe::halves, in the tensor's shape; else none.
Tensor halvesOf(const Tensor& tensor);
/// Recipe::transposed, unless the tensor has been reshaped since; else none.
Tensor transposedOf(const Tensor& tensor);

Tensor readBox(const Tensor& tensor, const Box& box);
/// Gives a vector.
Tensor readRange(const Tensor& tensor, ElementRange range);

/// Ranges of up to kLazyPieceBytes that cover the tensor. Each starts at a multiple of four bytes.
std::vector<ElementRange> piecesOf(const Tensor& tensor);

/// The same as `a == b`, a piece at a time.
bool equalByPieces(const Tensor& a, const Tensor& b);

}  // namespace heddle
