// Parts of lazy tensors. Each element is its own position, so a misplaced one shows.
#include "base/lazy.h"

#include <catch2/catch_test_macros.hpp>
#include <numeric>
#include <random>

#include "base/error.h"

namespace heddle::test {
namespace {

/// `longest` receives the most elements that are read at once.
Tensor lazyPositions(const Shape& shape, size_t& longest) {
  return lazyTensor(DType::Int32, shape, [&longest](ElementRange range) {
    longest = std::max(longest, range.count);
    const Tensor part = Tensor::allocate(DType::Int32, {static_cast<int64_t>(range.count)});
    std::iota(part.data<int32_t>(), part.data<int32_t>() + range.count, range.first);
    return part;
  });
}

Ints positionsIn(const Shape& shape, const Box& box) {
  Ints positions{0};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Ints longer;
    for (const int64_t outer : positions) {
      for (int64_t i = 0; i < box.shape[axis]; ++i) {
        longer.push_back(outer * shape[axis] + box.start[axis] + i);
      }
    }
    positions = longer;
  }
  return positions;
}

TEST_CASE("any box or range of a lazy tensor, or of a view of it, is read alone", "[lazy]") {
  std::mt19937 random(1);
  const auto below = [&](int64_t end) { return static_cast<int64_t>(random()) % end; };
  size_t longest = 0;
  const std::vector<Shape> shapes{{3, 1, 4, 5}, {60},         {2, 30},
                                  {12, 5, 1},   {3, 2, 2, 5}, {1, 5, 2, 6, 1}};
  for (const Shape& base : shapes) {
    // A slice produces boxes of its own shape, where a file has only ranges.
    const Tensor stored = lazySlice(lazyPositions(base, longest), 0, 0, base[0]);
    for (int trial = 0; trial < 600; ++trial) {
      const Shape& shape = shapes[static_cast<size_t>(trial) % shapes.size()];
      const Tensor view = stored.reshaped(shape);
      Box box = Box::whole(shape);
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        box.start[axis] = below(shape[axis]);
        box.shape[axis] = 1 + below(shape[axis] - box.start[axis]);
      }
      REQUIRE(readBox(view, box).toInts() == positionsIn(shape, box));
      const int64_t first = below(60);
      const int64_t count = below(61 - first);
      const ElementRange range{static_cast<size_t>(first), static_cast<size_t>(count)};
      REQUIRE(readRange(view, range).toInts() == sequence(first, first + count));
    }
    CHECK(stored.isLazy());
  }
}

TEST_CASE("a column of a large lazy tensor is read a piece at a time", "[lazy]") {
  size_t longest = 0;
  const Shape shape{3, 1000, 5000};
  const Box columns{{0, 1, 4997}, {3, 999, 2}};
  CHECK(readBox(lazyPositions(shape, longest), columns).toInts() == positionsIn(shape, columns));
  CHECK(longest * sizeof(int32_t) <= kLazyPieceBytes);
}

TEST_CASE("a view that splits or merges axes asks for no more than its box", "[lazy]") {
  std::vector<Box> asked;
  const Tensor base =
      lazyTensor(DType::Uint8, {{6, 20, 3}, [&](const Box& box) {
                                  return Tensor::zeros(DType::Uint8, asked.emplace_back(box).shape);
                                }});
  readBox(base.reshaped({2, 3, 5, 12}), {{1, 0, 2, 0}, {1, 3, 2, 12}});
  REQUIRE(asked.size() == 1);
  CHECK(asked[0].start == Ints{3, 8, 0});
  CHECK(asked[0].shape == Shape{3, 8, 3});
}

TEST_CASE("pieces cover a tensor, and start at whole words", "[lazy]") {
  for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{7001, 7001}, Shape{3, 20'000'001}}) {
    const Tensor layout = lazyTensor(DType::Uint8, Recipe{shape});
    size_t next = 0;
    for (const auto [first, count] : piecesOf(layout)) {
      CHECK((first == next && first % 4 == 0 && count <= kLazyPieceBytes));
      next += count;
    }
    CHECK(next == layout.size());
  }
}

TEST_CASE("a collage crops its parts, and has zeros between them", "[lazy]") {
  size_t longest = 0;
  const Tensor part = lazyPositions({2, 3}, longest);
  const Tensor whole = collage(DType::Int32, {3, 4}, {{part, {-1, -1}}, {part, {1, 2}}});
  CHECK(whole.toInts() == Ints{4, 5, 0, 0, 0, 0, 0, 1, 0, 0, 3, 4});
}

TEST_CASE("reading a lazy tensor loads it for all its copies, unless that fails", "[lazy]") {
  int reads = 0;
  const Tensor tensor = lazyTensor(DType::Int32, {2}, [&](ElementRange) {
    if (++reads == 1) fail(ErrorCode::LoadFailed, "not yet");
    return Tensor::fromInts(DType::Int32, {2}, {7, 8});
  });
  const Tensor column = tensor.reshaped({2, 1});
  CHECK_THROWS_AS(tensor.data(), Error);
  CHECK(tensor.isLazy());
  CHECK(column.intAt(1) == 8);
  CHECK(tensor.toInts() == Ints{7, 8});
  CHECK(reads == 2);
}

}  // namespace
}  // namespace heddle::test
