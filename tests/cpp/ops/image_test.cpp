// Resize, and the operators that sample images or choose among boxes.
#include <algorithm>
#include <cmath>

#include "support/harness.h"

namespace heddle::test {
namespace {

/// Resize along one axis with half-pixel coordinates, element by element.
Tensor plainResize(const Tensor& x, size_t axis, int64_t length, bool linear) {
  Shape shape = x.shape();
  shape[axis] = length;
  const auto inner = static_cast<int64_t>(x.sizeBetween(axis + 1, x.rank()));
  const int64_t from = x.shape()[axis];
  std::vector<double> results;
  for (int64_t i = 0; i < static_cast<int64_t>(elementCount(shape)); ++i) {
    const auto at = [&](int64_t position) {
      const int64_t inside = std::clamp<int64_t>(position, 0, from - 1);
      return x.doubleAt((i / inner / length * from + inside) * inner + i % inner);
    };
    // In steps of 1 / (2 length).
    const int64_t place = (i / inner % length * 2 + 1) * from - length;
    const int64_t below = floorDiv(place, 2 * length);
    const double fraction =
        static_cast<double>(place - below * 2 * length) / static_cast<double>(2 * length);
    results.push_back(linear ? std::lerp(at(below), at(below + 1), fraction)
                             : at(below + (fraction > 0.5 ? 1 : 0)));
  }
  return Tensor::fromDoubles(x.dtype(), shape, results);
}

Tensor resizeTo(const Tensor& x, const Ints& sizes, const Attributes& attributes = {}) {
  return runOp("Resize", {x, {}, {}, ints(sizes)}, attributes);
}

TEST_CASE("Resize matches its definition in any layout, across bands and vector tails", "[image]") {
  const std::pair<Shape, Shape> cases[] = {
      {{2, 3, 5, 7}, {2, 3, 11, 13}},
      {{1, 6, 5, 23}, {1, 9, 12, 23}},
      {{1, 2, 9, 4}, {1, 2, 4, 9}},
      {{2, 3, 4, 5}, {3, 2, 7, 2}},
      {{21, 600, 2}, {37, 1100, 2}},
      {{70, 2100}, {19, 50}},
      {{3, 4}, {3, 4}},
      {{1}, {5}},
  };
  for (const auto& [from, to] : cases) {
    for (const bool linear : {false, true}) {
      for (const DType dtype : {DType::Float32, DType::Float64}) {
        INFO(text(dtype, from, " to ", to, linear ? ", linear" : ""));
        const Tensor x = randomTensor(from, 1, dtype);
        Tensor expected = x;
        for (size_t axis = 0; axis < to.size(); ++axis)
          expected = plainResize(expected, axis, to[axis], linear);
        expectClose(resizeTo(x, to, {{"mode", linear ? "linear" : "nearest"}}), expected);
      }
    }
  }
}

TEST_CASE("Resize keeps symbolic sizes symbolic", "[image]") {
  Builder builder(builtinOps());
  const Dim height = builder.dimension("height");
  const Dim width = builder.dimension("width");
  const Value x = builder.input("x", {DType::Float32, Dims{height, width}});
  const Value scales = builder.constant(floats({2}, {2, 0.5}));
  CHECK(emit("Resize", {x, {}, scales}).shape() == Dims{height * 2, floorDiv(width, 2)});
  const Value sizes = shapeFrom(builder, {dimOf(x, 1), dimOf(x, 0) * 3});
  CHECK(emit("Resize", {x, {}, {}, sizes}).shape() == Dims{width, height * 3});
}

TEST_CASE("a scale that float32 cannot hold acts as it was meant", "[image]") {
  const Tensor x = floats({10}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
  const Attributes attributes{{"coordinate_transformation_mode", "asymmetric"},
                              {"nearest_mode", "floor"}};
  expectClose(runOp("Resize", {x, {}, floats({1}, {0.7})}, attributes),
              floats({7}, {0, 1, 2, 4, 5, 7, 8}));
  expectClose(runOp("Resize", {x, {}, floats({1}, {0.6})}, attributes),
              floats({6}, {0, 1, 3, 5, 6, 8}));
}

TEST_CASE("Resize rounds and saturates integers, and copies any dtype exactly", "[image]") {
  const Tensor edge = Tensor::fromInts(DType::Uint8, {4}, {0, 0, 255, 255});
  CHECK(resizeTo(edge, {8}, {{"mode", "linear"}}).toInts() ==
        Ints{0, 0, 0, 64, 191, 255, 255, 255});
  CHECK(resizeTo(edge, {8}, {{"mode", "cubic"}}).toInts() == Ints{0, 0, 0, 58, 197, 255, 255, 255});
  constexpr int64_t kOdd = (int64_t{1} << 60) + 1;
  CHECK(resizeTo(ints({kOdd, -1}), {4}).toInts() == Ints{kOdd, kOdd, -1, -1});
}

TEST_CASE("an infinity reaches only the samples that depend on it", "[image]") {
  const Attributes attributes{{"mode", "linear"},
                              {"coordinate_transformation_mode", "align_corners"}};
  expectClose(resizeTo(floats({2}, {1, kInfinity}), {3}, attributes),
              floats({3}, {1, kInfinity, kInfinity}));
}

TEST_CASE("a crop wholly outside the image is the extrapolation value", "[image]") {
  for (const char* mode : {"nearest", "cubic"}) {
    const Attributes attributes{{"mode", mode},
                                {"coordinate_transformation_mode", "tf_crop_and_resize"},
                                {"extrapolation_value", 7.0}};
    const Tensors operands{randomTensor({3, 3}, 1), floats({4}, {2, 0, 3, 1}), floats({0}, {}),
                           ints({2, 2})};
    expectClose(runOp("Resize", operands, attributes), floats({2, 2}, {7, 7, 7, 7}));
  }
}

TEST_CASE("Resize takes empty tensors, and refuses bad sizes", "[image]") {
  const Tensor x = randomTensor({2, 2}, 1);
  CHECK(resizeTo(floats({0, 2}, {}), {0, 4}).shape() == Shape{0, 4});
  CHECK(resizeTo(x, {0, 4}).shape() == Shape{0, 4});
  expectError(ErrorCode::ShapeMismatch, {"Resize", "grows"},
              [] { resizeTo(floats({0}, {}), {3}); });
  expectError(ErrorCode::ShapeMismatch, {"sizes must have 2"}, [&] { resizeTo(x, {3}); });
  expectError(ErrorCode::ShapeMismatch, {"sizes", "-1"}, [&] { resizeTo(x, {3, -1}); });
  expectError(ErrorCode::InvalidArgument, {"exactly one"}, [&] { runOp("Resize", {x}); });
  for (const double scale : {0.0, kNaN, kInfinity}) {
    expectError(ErrorCode::InvalidArgument, {"positive"},
                [&] { runOp("Resize", {x, {}, floats({2}, {1, scale})}); });
  }
}

TEST_CASE("GridSample on AffineGrid's identity gives the image back", "[image]") {
  const Tensors operands{randomTensor({2, 13, 17, 19}, 1),
                         floats({2, 2, 3}, {1, 0, 0, 0, 1, 0, 1, 0, 0, 0, 1, 0})};
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    for (const int corners : {0, 1}) {
      const Tensors result = run(operands, [&](Builder&, const Values& x) {
        const Value grid = emit("AffineGrid", {x[1], shapeOf(x[0])}, {{"align_corners", corners}});
        return Values{
            emit("GridSample", {x[0], grid}, {{"mode", mode}, {"align_corners", corners}})};
      });
      expectClose(result[0], operands[0]);
    }
  }
}

TEST_CASE("GridSample stays inside the image for any coordinate", "[image]") {
  const Tensors operands{floats({1, 1, 2}, {3, 5}),
                         floats({1, 4, 1}, {-kInfinity, 1e30, kNaN, 4.5})};
  expectClose(runOp("GridSample", operands), floats({1, 1, 4}, {0, 0, kNaN, 0}));
  expectClose(runOp("GridSample", operands, {{"padding_mode", "border"}}),
              floats({1, 1, 4}, {3, 5, kNaN, 5}));
  CHECK(runOp("GridSample", operands, {{"padding_mode", "reflection"}}).doubleAt(3) == 5);
  expectClose(runOp("GridSample", {floats({1, 1, 0}, {}), floats({1, 1, 1}, {0})}),
              floats({1, 1, 1}, {0}));
}

TEST_CASE("DeformConv without offsets is Conv, in any number of dimensions", "[image]") {
  for (const size_t rank : {1, 2, 3}) {
    const auto shapeOfRank = [&](int64_t first, int64_t second, int64_t spatial) {
      Shape shape(rank, spatial);
      shape.insert(shape.begin(), {first, second});
      return shape;
    };
    Attributes attributes{{"group", 2},
                          {"strides", Ints(rank, 2)},
                          {"dilations", Ints(rank, 2)},
                          {"pads", Ints(2 * rank, 1)}};
    const Tensor x = randomTensor(shapeOfRank(2, 6, 5), 1);
    const Tensor weights = randomTensor(shapeOfRank(4, 3, 2), 2);
    const Tensor bias = randomTensor({4}, 3);
    const Tensor expected = runOp("Conv", {x, weights, bias}, attributes);
    const Tensor offsets =
        Tensor::zeros(DType::Float32, shapeOfRank(2, static_cast<int64_t>(3 * rank) << rank, 3));
    expectClose(runOp("DeformConv", {x, weights, offsets, bias}, attributes.set("offset_group", 3)),
                expected);
  }
}

TEST_CASE("Col2Im adds blocks where they overlap", "[image]") {
  const Tensor blocks = floats({1, 2, 3}, {1, 2, 3, 10, 20, 30});
  expectClose(runOp("Col2Im", {blocks, ints({4}), ints({2})}), floats({1, 1, 4}, {1, 12, 23, 30}));
  expectError(ErrorCode::ShapeMismatch, {"Col2Im"},
              [&] { runOp("Col2Im", {blocks, ints({5}), ints({2})}); });
}

TEST_CASE("MaxRoiPool snaps to pixels, and gives zero outside the image", "[image]") {
  const Tensor x = floats({1, 1, 2, 4}, {-1, -2, -3, -4, -8, -7, -6, 5});
  const Tensor rois = floats({2, 5}, {0, 0, 0, 6, 2, 0, 4.2, 0, 10, 0});
  expectClose(
      runOp("MaxRoiPool", {x, rois}, {{"pooled_shape", Ints{1, 2}}, {"spatial_scale", 0.5}}),
      floats({2, 1, 1, 2}, {-1, 5, -3, 0}));
}

TEST_CASE("RoiAlign takes no regions, and refuses bad ones", "[image]") {
  const Tensor x = randomTensor({2, 3, 4, 4}, 1);
  const auto align = [&](double right, int64_t image) {
    runOp("RoiAlign", {x, floats({1, 4}, {0, 0, right, 2}), ints({image})});
  };
  CHECK(runOp("RoiAlign", {x, floats({0, 4}, {}), ints({})}).shape() == Shape{0, 3, 1, 1});
  expectError(ErrorCode::InvalidArgument, {"RoiAlign", "image 2"}, [&] { align(2, 2); });
  expectError(ErrorCode::InvalidArgument, {"image -1"}, [&] { align(2, -1); });
  expectError(ErrorCode::InvalidArgument, {"not finite"}, [&] { align(kNaN, 0); });
  expectError(ErrorCode::LimitExceeded, {"samples"}, [&] { align(1e30, 0); });
}

TEST_CASE("NonMaxSuppression breaks ties by position, and passes over NaN", "[image]") {
  const Tensor boxes = floats({1, 4, 4}, {0, 0, 1, 1, 2, 2, 3, 3, 0, 0, 1, 1, 5, 5, 6, 6});
  const Tensor scores = floats({1, 1, 4}, {0.5, kNaN, 0.5, -kInfinity});
  CHECK(runOp("NonMaxSuppression", {boxes, scores, ints({9})}).toInts() == Ints{0, 0, 0, 0, 0, 3});
  CHECK(runOp("NonMaxSuppression", {boxes, scores}).shape() == Shape{0, 3});
  CHECK(runOp("NonMaxSuppression", {floats({1, 0, 4}, {}), floats({1, 2, 0}, {}), ints({9})})
            .shape() == Shape{0, 3});
}

}  // namespace
}  // namespace heddle::test
