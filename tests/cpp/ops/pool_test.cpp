#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/harness.h"

namespace heddle::test {
namespace {

struct Window2d {
  Ints kernel;
  Ints strides{1, 1};
  Ints dilations{1, 1};
  Ints pads{0, 0, 0, 0};

  Attributes attributes() const {
    return {
        {"kernel_shape", kernel}, {"strides", strides}, {"dilations", dilations}, {"pads", pads}};
  }
};

using Reduction = double (*)(const std::vector<double>&);

/// The definition: for each window, a function of the elements that lie inside the input.
Tensor plainPool(const Tensor& x, const Window2d& window, Reduction reduction) {
  Shape shape = x.shape();
  for (size_t i = 0; i < 2; ++i) {
    const int64_t span = (window.kernel[i] - 1) * window.dilations[i] + 1;
    shape[i + 2] =
        (shape[i + 2] + window.pads[i] + window.pads[i + 2] - span) / window.strides[i] + 1;
  }
  std::vector<double> results;
  for (int64_t at = 0; at < static_cast<int64_t>(elementCount(shape)); ++at) {
    const int64_t plane = at / shape[3] / shape[2];
    std::vector<double> inside;
    for (int64_t tap = 0; tap < window.kernel[0] * window.kernel[1]; ++tap) {
      const int64_t row = at / shape[3] % shape[2] * window.strides[0] - window.pads[0] +
                          tap / window.kernel[1] * window.dilations[0];
      const int64_t column = at % shape[3] * window.strides[1] - window.pads[1] +
                             tap % window.kernel[1] * window.dilations[1];
      if (row < 0 || row >= x.dim(2) || column < 0 || column >= x.dim(3)) continue;
      inside.push_back(x.doubleAt((plane * x.dim(2) + row) * x.dim(3) + column));
    }
    results.push_back(reduction(inside));
  }
  return Tensor::fromDoubles(x.dtype(), shape, results);
}

double largest(const std::vector<double>& values) { return std::ranges::max(values); }

double mean(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

double norm(const std::vector<double>& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

TEST_CASE("pools match their definition at every vector tail and border", "[pool]") {
  const Window2d windows[] = {
      {.kernel = {3, 3}, .strides = {2, 2}, .pads = {1, 1, 1, 1}},
      {.kernel = {2, 3}, .pads = {0, 2, 1, 0}},
      {.kernel = {3, 2}, .strides = {1, 3}, .dilations = {2, 3}, .pads = {2, 1, 0, 1}},
      {.kernel = {7, 11}, .pads = {3, 5, 3, 5}},
  };
  for (const Window2d& window : windows) {
    for (const int64_t channels : {1, 3, 23, 83}) {
      INFO(text(window.kernel, " over ", channels, " channels"));
      const Shape shape{2, channels, 5, 8};
      for (const DType dtype : {DType::Float32, DType::Float64, DType::Int8, DType::Uint8}) {
        const Tensor x = randomTensor(shape, 1, dtype, dtype == DType::Uint8 ? 0 : -128,
                                      dtype == DType::Uint8 ? 256 : 128);
        expectClose(runOp("MaxPool", {x}, window.attributes()), plainPool(x, window, largest), 0);
      }
      for (const DType dtype : {DType::Float32, DType::Float64}) {
        const Tensor x = randomTensor(shape, 2, dtype);
        expectClose(runOp("AveragePool", {x}, window.attributes()), plainPool(x, window, mean));
        expectClose(runOp("LpPool", {x}, window.attributes()), plainPool(x, window, norm));
      }
    }
  }
}

TEST_CASE("a NaN is the maximum wherever it stands", "[pool]") {
  const Tensor x = floats({1, 1, 8}, {kNaN, 1, 2, kNaN, 3, 4, 5, 6});
  for (const size_t outputs : {1, 2}) {
    expectClose(runOp("MaxPool", {x}, {{"kernel_shape", Ints{2}}}, outputs)[0],
                floats({1, 1, 7}, {kNaN, 2, kNaN, kNaN, 4, 5, 6}));
  }
}

TEST_CASE("MaxPool's indices count channels, in either storage order", "[pool]") {
  const Tensor x = floats({1, 2, 2, 3}, {0, 0, 9, 0, 0, 0, 0, 0, 0, 7, 7, 0});
  const auto indices = [&](int order) {
    return runOp("MaxPool", {x}, {{"kernel_shape", Ints{2, 3}}, {"storage_order", order}}, 2)[1]
        .toInts();
  };
  CHECK(indices(0) == Ints{2, 9});
  CHECK(indices(1) == Ints{4, 7});
}

TEST_CASE("indices that nothing reads leave MaxPool vectorised", "[pool]") {
  const Graph graph =
      buildGraph({{DType::Float32, Dims{1, 8, 4, 4}}}, [](Builder& builder, const Values& x) {
        return Values{builder.multiOp("MaxPool", x, {{"kernel_shape", Ints{2, 2}}}, 2)[0]};
      });
  CHECK(stepsOf(graph).find("ChannelsLastPool") != std::string::npos);
}

TEST_CASE("zeros from a Pad are not the pool's own padding", "[pool]") {
  const Tensors result = run({floats({1, 1, 2}, {-1, -2})}, [](Builder& builder, const Values& x) {
    const Value padded = emit("Pad", {x[0], builder.ints({0, 0, 1, 0, 0, 1})});
    return Values{emit("MaxPool", {padded}, {{"kernel_shape", Ints{2}}, {"strides", Ints{2}}})};
  });
  expectClose(result[0], floats({1, 1, 2}, {0, 0}));
}

TEST_CASE("what ceil_mode adds is not padding that an average counts", "[pool]") {
  const Attributes attributes{
      {"kernel_shape", Ints{2}}, {"strides", Ints{2}}, {"ceil_mode", 1}, {"count_include_pad", 1}};
  expectClose(runOp("AveragePool", {floats({1, 1, 5}, {1, 2, 3, 4, 5})}, attributes),
              floats({1, 1, 3}, {1.5, 3.5, 5}));
}

TEST_CASE("MaxUnpool fills a larger output_shape with zeros, and refuses a smaller", "[pool]") {
  const auto unpool = [](int64_t length) {
    return runOp(
        "MaxUnpool",
        {floats({1, 1, 2}, {5, 6}), ints({1, 2}).reshaped({1, 1, 2}), ints({1, 1, length})},
        {{"kernel_shape", Ints{2}}, {"strides", Ints{2}}});
  };
  expectClose(unpool(5), floats({1, 1, 5}, {0, 5, 6, 0, 0}));
  expectError(ErrorCode::ShapeMismatch, {"output_shape"}, [&] { unpool(3); });
}

TEST_CASE("GlobalLpPool is the norm of each channel", "[pool]") {
  expectClose(runOp("GlobalLpPool", {floats({1, 2, 2}, {3, -4, -5, 12})}),
              floats({1, 2, 1}, {5, 13}));
}

TEST_CASE("LRN of an even size reaches further up than down", "[pool]") {
  const Attributes attributes{{"size", 2}, {"alpha", 2.0}, {"beta", 1.0}, {"bias", 0.0}};
  expectClose(runOp("LRN", {floats({1, 3, 1}, {1, 2, 3})}, attributes),
              floats({1, 3, 1}, {1.0 / 5, 2.0 / 13, 3.0 / 9}));
}

TEST_CASE("pools take empty tensors", "[pool]") {
  for (const char* op : {"MaxPool", "AveragePool", "LpPool"}) {
    CHECK(runOp(op, {floats({0, 3, 4}, {})}, {{"kernel_shape", Ints{2}}}).shape() ==
          Shape{0, 3, 3});
    CHECK(runOp(op, {floats({2, 0, 4}, {})}, {{"kernel_shape", Ints{2}}}).shape() ==
          Shape{2, 0, 3});
  }
  CHECK(runOp("LRN", {floats({0, 3, 4}, {})}, {{"size", 3}}).shape() == Shape{0, 3, 4});
}

TEST_CASE("pools refuse what does not fit", "[pool]") {
  const Tensor x = randomTensor({1, 1, 4}, 1);
  expectError(ErrorCode::ShapeMismatch, {"MaxPool", "kernel"},
              [&] { runOp("MaxPool", {x}, {{"kernel_shape", Ints{5}}}); });
  expectError(ErrorCode::ShapeMismatch, {"spatial dimensions"},
              [&] { runOp("AveragePool", {x}, {{"kernel_shape", Ints{2, 2}}}); });
  expectError(ErrorCode::InvalidArgument, {"p must be positive"},
              [&] { runOp("LpPool", {x}, {{"kernel_shape", Ints{2}}, {"p", 0}}); });
  expectError(ErrorCode::InvalidArgument, {"99"}, [&] {
    runOp("MaxUnpool", {x, ints({0, 1, 2, 99}).reshaped({1, 1, 4})}, {{"kernel_shape", Ints{2}}});
  });
}

}  // namespace
}  // namespace heddle::test
