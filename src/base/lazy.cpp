#include "base/lazy.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace heddle {
namespace {

/// The shape in which boxes of a tensor are at hand. In memory those are ranges of a vector.
Shape baseShapeOf(const Tensor& tensor) {
  return tensor.isLazy() ? tensor.recipe()->shape : Shape{static_cast<int64_t>(tensor.size())};
}

Tensor readBaseBox(const Tensor& tensor, const Box& box) {
  if (tensor.isLazy()) return tensor.recipe()->produce(box);
  Tensor view = Tensor::borrow(tensor.dtype(), box.shape, nullptr);
  view.setData(tensor.data() + static_cast<size_t>(box.start[0]) * widthOf(tensor.dtype()),
               tensor.storage());
  return view;
}

/// Copies `band`, a part of `box`, into the result for that box. A band whose elements lie too far
/// apart to be read at once is halved.
void copyBand(const Tensor& tensor, Box band, const Box& box, const Tensor& result) {
  const Cover cover(band, tensor.shape(), baseShapeOf(tensor));
  if (byteCount(tensor.dtype(), cover.box.shape) <= kLazyPieceBytes) {
    return copyIntoBox(
        readBaseBox(tensor, cover.box).data() + cover.first * widthOf(tensor.dtype()),
        cover.strides, result, band.relativeTo(box.start));
  }
  size_t axis = 0;
  while (band.shape[axis] == 1) ++axis;
  const int64_t size = std::exchange(band.shape[axis], band.shape[axis] / 2);
  copyBand(tensor, band, box, result);
  band.start[axis] += band.shape[axis];
  band.shape[axis] = size - band.shape[axis];
  copyBand(tensor, band, box, result);
}

Tensor assemble(DType dtype, const std::vector<Placed>& parts, const Box& box) {
  Tensor result;
  for (const auto& [tensor, start] : parts) {
    const std::optional<Box> common = box.intersect({start, tensor.shape()});
    if (!common) continue;
    Tensor elements = readBox(tensor, common->relativeTo(start));
    if (common->shape == box.shape) return elements;
    if (!result) result = Tensor::zeros(dtype, box.shape);
    copyIntoBox(elements.data(), contiguousStrides(elements.shape()), result,
                common->relativeTo(box.start));
  }
  return result ? result : Tensor::zeros(dtype, box.shape);
}

}  // namespace

bool canBeLazy(DType dtype) { return dtype != DType::String && bitsOf(dtype) >= 8; }

Tensor lazyTensor(DType dtype, Recipe recipe) {
  const auto storage = std::make_shared<Storage>(std::move(recipe));
  return {dtype, storage->recipe()->shape, storage};
}

Tensor lazyTensor(DType dtype, const Shape& shape, RangeReader read) {
  const auto produce = [read = std::move(read)](const Box& box) {
    return read({static_cast<size_t>(box.start[0]), static_cast<size_t>(box.shape[0])});
  };
  return lazyTensor(dtype, {{static_cast<int64_t>(elementCount(shape))}, produce}).reshaped(shape);
}

Tensor collage(DType dtype, const Shape& shape, std::vector<Placed> parts) {
  Recipe recipe{shape};
  std::vector<Placed> halves;
  for (const auto& [tensor, start] : parts) {
    recipe.cost += costOf(tensor);
    if (Tensor narrow = halvesOf(tensor)) halves.push_back({std::move(narrow), start});
  }
  if (!parts.empty() && halves.size() == parts.size()) {
    recipe.halves = collage(DType::Float16, shape, std::move(halves));
  }
  recipe.produce = [dtype, parts = std::move(parts)](const Box& box) {
    return assemble(dtype, parts, box);
  };
  return lazyTensor(dtype, std::move(recipe));
}

Tensor lazySlice(const Tensor& tensor, size_t axis, int64_t first, int64_t count) {
  Box part = Box::whole(tensor.shape());
  part.start[axis] = -first;
  part.shape[axis] = count;
  return collage(tensor.dtype(), part.shape, {{tensor, part.start}});
}

size_t costOf(const Tensor& tensor) { return tensor.isLazy() ? tensor.recipe()->cost : 1; }

Tensor halvesOf(const Tensor& tensor) {
  if (!tensor.isLazy() || !tensor.recipe()->halves) return {};
  return tensor.recipe()->halves.reshaped(tensor.shape());
}

Tensor transposedOf(const Tensor& tensor) {
  if (!tensor.isLazy() || tensor.recipe()->shape != tensor.shape()) return {};
  return tensor.recipe()->transposed;
}

Tensor readBox(const Tensor& tensor, const Box& box) {
  const size_t count = elementCount(box.shape);
  if (count == 0) return Tensor::allocate(tensor.dtype(), box.shape);
  const Box cover = Cover(box, tensor.shape(), baseShapeOf(tensor)).box;
  if (elementCount(cover.shape) == count) return readBaseBox(tensor, cover).reshaped(box.shape);
  Tensor result = Tensor::allocate(tensor.dtype(), box.shape);
  copyBand(tensor, box, box, result);
  return result;
}

Tensor readRange(const Tensor& tensor, ElementRange range) {
  return readBox(tensor.reshaped({static_cast<int64_t>(tensor.size())}),
                 {{static_cast<int64_t>(range.first)}, {static_cast<int64_t>(range.count)}});
}

std::vector<ElementRange> piecesOf(const Tensor& tensor) {
  if (tensor.size() == 0) return {};
  // A piece of whole rows is one box, which is produced in one go. Four of them are whole words.
  size_t step = kLazyPieceBytes / widthOf(tensor.dtype());
  for (const int64_t stride : contiguousStrides(baseShapeOf(tensor))) {
    const auto row = static_cast<size_t>(stride);
    if (row > step / 4) continue;
    if (tensor.size() > step) step -= step % (4 * row);
    break;
  }
  std::vector<ElementRange> pieces;
  for (size_t first = 0; first < tensor.size(); first += step) {
    pieces.push_back({first, std::min(step, tensor.size() - first)});
  }
  return pieces;
}

bool equalByPieces(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         std::ranges::all_of(piecesOf(a), [&](ElementRange piece) {
           return readRange(a, piece) == readRange(b, piece);
         });
}

}  // namespace heddle
