// Reductions, softmax and normalisations against plain loops in float64; losses; random operators.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cpu/backend.h"
#include "cpu/ops/philox.h"
#include "runtime/executor.h"
#include "support/harness.h"
#include "support/refusals.h"

namespace heddle::test {
namespace {

using Numbers = std::vector<double>;

/// For each element of `shape`, the element of `source` that is broadcast to it.
std::vector<size_t> broadcastIndices(Shape source, const Shape& shape) {
  source.insert(source.begin(), shape.size() - source.size(), 1);
  const Ints strides = contiguousStrides(shape);
  std::vector<size_t> indices;
  for (int64_t i = 0; i < static_cast<int64_t>(elementCount(shape)); ++i) {
    int64_t index = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      index = index * source[axis] + i / strides[axis] % source[axis];
    }
    indices.push_back(static_cast<size_t>(index));
  }
  return indices;
}

Tensor plainReduce(const Tensor& x, const Ints& axes, double (*function)(const Numbers&)) {
  Shape shape = x.shape();
  for (const int64_t axis : axes) shape[normalizeAxis(axis, x.rank())] = 1;
  std::vector<Numbers> groups(elementCount(shape));
  size_t i = 0;
  for (const size_t group : broadcastIndices(shape, x.shape()))
    groups[group].push_back(x.doubleAt(i++));
  Numbers results(groups.size());
  std::ranges::transform(groups, results.begin(), function);
  return Tensor::fromDoubles(x.dtype(), shape, results);
}

double sumOf(const Numbers& x) { return std::accumulate(x.begin(), x.end(), 0.0); }
double meanOf(const Numbers& x) { return sumOf(x) / static_cast<double>(x.size()); }
double maxOf(const Numbers& x) { return std::ranges::max(x); }
double minOf(const Numbers& x) { return std::ranges::min(x); }

double varianceOf(Numbers x) {
  const double mean = meanOf(x);
  for (double& value : x) value = (value - mean) * (value - mean);
  return meanOf(x);
}

/// Applies `function` to each run of `length` elements.
Numbers mapRows(const Tensor& x, int64_t length, const std::function<void(Numbers&)>& function) {
  Numbers all = x.toDoubles();
  for (auto start = all.begin(); start != all.end(); start += length) {
    Numbers row(start, start + length);
    function(row);
    std::ranges::copy(row, start);
  }
  return all;
}

Tensor plainLayerNorm(const Tensor& x, size_t axis, const Tensor& scale, const Tensor& bias) {
  Numbers y = mapRows(x, static_cast<int64_t>(x.sizeBetween(axis, x.rank())), [](Numbers& row) {
    const double mean = meanOf(row);
    const double deviation = std::sqrt(varianceOf(row) + 1e-5);
    for (double& value : row) value = (value - mean) / deviation;
  });
  const auto scales = broadcastIndices(scale.shape(), x.shape());
  const auto biases = broadcastIndices(bias.shape(), x.shape());
  for (size_t i = 0; i < y.size(); ++i)
    y[i] = y[i] * scale.doubleAt(scales[i]) + bias.doubleAt(biases[i]);
  return Tensor::fromDoubles(x.dtype(), x.shape(), y);
}

TEST_CASE("reductions agree with plain loops over every kind of axis", "[reduction]") {
  const std::vector<std::pair<Shape, Ints>> layouts = {
      {{3, 531}, {1}},        {{35, 23}, {0}},        {{2, 3, 515}, {1}},
      {{515, 2}, {-1}},       {{3, 2, 5, 7}, {0, 2}}, {{3, 2, 5, 7}, {3, 1}},
      {{2, 1, 3, 1}, {1, 3}}, {{4, 1, 5}, {0, 2}},    {{1, 1}, {0}}};
  for (const auto& [op, function] :
       {std::pair("ReduceSum", &sumOf), std::pair("ReduceMean", &meanOf),
        std::pair("ReduceMax", &maxOf), std::pair("ReduceMin", &minOf)}) {
    for (const auto& [shape, axes] : layouts) {
      for (const DType dtype : {DType::Float32, DType::Float64, DType::Int32}) {
        INFO(text(op, " of ", dtype, shape, " over ", axes));
        const Tensor x = randomTensor(shape, 1, dtype, -5, 5);
        expectClose(runOp(op, {x, ints(axes)}), plainReduce(x, axes, function));
      }
    }
  }
}

TEST_CASE("long sums keep their accuracy", "[reduction]") {
  // A running float32 sum of these is wrong in its third digit.
  const Tensor x = floats({1 << 18, 2}, Numbers(1 << 19, 0.1));
  expectClose(runOp("ReduceSum", {x}), floats({1, 1}, {0.1 * (1 << 19)}), 1e-6);
  expectClose(runOp("ReduceSum", {x, ints({0})}), floats({1, 2}, Numbers(2, 0.1 * (1 << 18))),
              1e-6);
}

TEST_CASE("a NaN prevails wherever it stands", "[reduction]") {
  constexpr int64_t kSize = 39;
  Numbers values = randomTensor({kSize, kSize}, 1).toDoubles();
  for (size_t i = 0; i < values.size(); i += kSize + 1) values[i] = kNaN;
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    const Tensor x = Tensor::fromDoubles(dtype, {kSize, kSize}, values);
    for (const int64_t axis : {0, 1}) {
      for (const char* op : {"ReduceMax", "ReduceMin", "ReduceLogSumExp"}) {
        expectClose(runOp(op, {x, ints({axis})}, {{"keepdims", 0}}),
                    Tensor::fromDoubles(dtype, {kSize}, Numbers(kSize, kNaN)));
      }
      expectClose(runOp("ArgMin", {x}, {{"axis", axis}, {"keepdims", 0}}),
                  ints(sequence(0, kSize)));
      expectClose(runOp("Softmax", {x}, {{"axis", axis}}),
                  Tensor::fromDoubles(dtype, x.shape(), Numbers(x.size(), kNaN)));
    }
  }
}

TEST_CASE("reductions at the edges of their domains", "[reduction]") {
  struct Row {
    const char* op;
    DType dtype;
    Numbers values;
    double expected;
  };
  using enum DType;
  for (const Row& row : std::vector<Row>{{"ReduceMean", Float32, {}, kNaN},
                                         {"ReduceMean", Int32, {}, 0},
                                         {"ReduceMean", Int64, {-4, -3}, -3},
                                         {"ReduceMax", Int8, {}, -128},
                                         {"ReduceMin", Uint8, {}, 255},
                                         {"ReduceMin", Bool, {}, 1},
                                         {"ReduceMax", Uint64, {1, 0x1p63}, 0x1p63},
                                         {"ReduceSum", Int32, {0x1p30, 0x1p30}, -0x1p31},
                                         {"ReduceSum", Float16, {2048, 1, 1}, 2050},
                                         {"ReduceProd", Int64, {-2, 3}, -6},
                                         {"ReduceL2", Int32, {3, -4}, 5},
                                         {"ReduceLogSumExp", Float32, {1000, -kInfinity}, 1000},
                                         {"ReduceLogSumExp", Float32, {-kInfinity}, -kInfinity},
                                         {"ReduceLogSumExp", Float32, {1, kInfinity}, kInfinity}}) {
    INFO(text(row.op, " of ", row.dtype, row.values));
    const Tensor x = Tensor::fromDoubles(row.dtype, {std::ssize(row.values)}, row.values);
    expectClose(runOp(row.op, {x}, {{"keepdims", 0}}), Tensor::scalar(row.dtype, row.expected));
  }
  expectClose(runOp("ReduceSumSquare", {floats({2}, {2, -3})}, {{"noop_with_empty_axes", 1}}),
              floats({2}, {4, 9}));
}

TEST_CASE("the product of a shape is known when shapes are", "[reduction]") {
  Builder builder(builtinOps());
  const Dim batch = builder.dimension("batch");
  const Value x = builder.input("x", {DType::Float32, Dims{batch, 3, 4}});
  CHECK(emit("ReduceProd", {shapeOf(x)}).info().contents == Dims{batch * 12});
}

TEST_CASE("running sums and products go backwards along an outer axis", "[reduction]") {
  const Tensor x = Tensor::fromInts(DType::Int32, {3, 2}, {1, -2, 3, 4, -5, 6});
  expectClose(runOp("CumSum", {x, ints({-2})}, {{"reverse", 1}, {"exclusive", 1}}),
              Tensor::fromInts(DType::Int32, {3, 2}, {-2, 10, -5, 6, 0, 0}));
  expectClose(runOp("CumProd", {x, ints({0})}, {{"reverse", 1}}),
              Tensor::fromInts(DType::Int32, {3, 2}, {-15, -48, -15, 24, -5, 6}));
}

TEST_CASE("row kernels agree with plain loops at every tail", "[softmax][normalization]") {
  for (const int64_t length : {1, 2, 3, 4, 7, 16, 21, 512, 1030}) {
    CAPTURE(length);
    const Tensor x = randomTensor({3, length}, 1, DType::Float32, 780, 820);
    Numbers expected = mapRows(x, length, [](Numbers& row) {
      double total = 0;
      for (double& value : row) total += std::exp(value -= 800);
      for (double& value : row) value -= std::log(total);
    });
    expectClose(runOp("LogSoftmax", {x}), floats(x.shape(), expected), 1e-6);
    for (double& value : expected) value = std::exp(value);
    expectClose(runOp("Softmax", {x}), floats(x.shape(), expected), 1e-6);

    const Tensor scale = randomTensor({length}, 2);
    const Tensor bias = randomTensor({length}, 3);
    expectClose(runOp("LayerNormalization", {x, scale, bias}), plainLayerNorm(x, 1, scale, bias),
                1e-6);
    expected = mapRows(x, length, [&](Numbers& row) {
      const double rms = std::sqrt(varianceOf(row) + meanOf(row) * meanOf(row));
      for (size_t i = 0; i < row.size(); ++i) row[i] *= scale.doubleAt(i) / rms;
    });
    expectClose(runOp("RMSNormalization", {x, scale}), floats(x.shape(), expected), 1e-6);
  }
  expectClose(runOp("Softmax", {floats({3}, {0, -kInfinity, 0})}), floats({3}, {0.5, 0, 0.5}), 0);
}

TEST_CASE("a layer norm resolves a small spread around a large mean", "[normalization]") {
  const Tensor x = randomTensor({2, 385}, 1, DType::Float32, 799.99, 800.01);
  const Tensor one = floats({}, {1});
  expectClose(runOp("LayerNormalization", {x, one}), plainLayerNorm(x, 1, one, floats({}, {0})));
}

TEST_CASE("a layer norm broadcasts its scale and bias in any way", "[normalization]") {
  const std::vector<Shape> shapes = {{3, 5}, {5}, {3, 1}, {2, 1, 5}, {2, 3, 5}, {1}};
  for (size_t i = 0; i < shapes.size() * shapes.size(); ++i) {
    const DType dtype = i % 7 == 3 ? DType::Float64 : DType::Float32;
    const Tensor x = randomTensor({2, 3, 5}, 1, dtype);
    const Tensor scale = randomTensor(shapes[i / shapes.size()], 2, dtype);
    const Tensor bias = randomTensor(shapes[i % shapes.size()], 3, dtype);
    INFO(text(scale, " and ", bias));
    expectClose(runOp("LayerNormalization", {x, scale, bias}, {{"axis", 1}}),
                plainLayerNorm(x, 1, scale, bias));
  }
}

TEST_CASE("softmax and the norms each compile to one step", "[softmax][normalization]") {
  const ValueType type = {DType::Float32, Dims{Dim::symbol(), 4, Dim::symbol()}};
  const auto steps = [&](const char* op, size_t parameters, const Attributes& attributes = {}) {
    return stepsOf(buildGraph({type}, [&](Builder& builder, Values operands) -> Values {
      operands.resize(1 + parameters, builder.constant(randomTensor({4}, 1)));
      return {builder.op(op, operands, attributes)};
    }));
  };
  CHECK(steps("Softmax", 0) == "Softmax");
  CHECK(steps("InstanceNormalization", 2) == "LayerNormalization");
  CHECK(steps("GroupNormalization", 2, {{"num_groups", 2}}) == "LayerNormalization");
}

TEST_CASE("operators along an axis take empty tensors", "[reduction][softmax][normalization]") {
  const Tensor two = floats({2}, {1, 1});
  for (const Shape& shape : {Shape{0, 2, 3}, Shape{3, 2, 0}}) {
    const Tensor x = floats(shape, {});
    for (const char* op : {"Softmax", "LogSoftmax", "Hardmax", "LpNormalization"}) {
      expectClose(runOp(op, {x}), x);
    }
    expectClose(runOp("CumSum", {x, ints({2})}), x);
    expectClose(runOp("LayerNormalization", {x, floats({}, {1})}), x);
    expectClose(runOp("BatchNormalization", {x, two, two, two, two}), x);
    expectClose(runOp("GroupNormalization", {x, two, two}, {{"num_groups", 2}}), x);
    CHECK(runOp("ArgMax", {x}, {{"axis", 1}}).shape() == Shape{shape[0], 1, shape[2]});
  }
}

TEST_CASE("bad axes, sizes and indices are named", "[reduction][normalization][loss][random]") {
  const Tensor x = randomTensor({2, 3}, 1);
  const Tensor three = randomTensor({3}, 2);
  using enum ErrorCode;
  expectRefusals({
      {"ReduceSum", {x, ints({2})}, {}, InvalidArgument, "axis"},
      {"ReduceMax", {x, ints({1, -1})}, {}, InvalidArgument, "axis"},
      {"ArgMax", {floats({0, 2}, {})}, {}, ShapeMismatch, "length of the axis"},
      {"CumSum", {x, ints({5})}, {}, InvalidArgument, "axis"},
      {"CumSum", {x, ints({})}, {}, ShapeMismatch, "number of axes"},
      {"Softmax", {x}, {{"axis", 2}}, InvalidArgument, "axis"},
      {"LayerNormalization", {x, floats({2}, {1, 1})}, {}, ShapeMismatch, "[2]"},
      {"BatchNormalization",
       {x, floats({1}, {1}), three, three, three},
       {},
       ShapeMismatch,
       "channels"},
      {"GroupNormalization", {x, three, three}, {{"num_groups", 2}}, ShapeMismatch, "groups"},
      {"GroupNormalization", {x, three, three}, {{"num_groups", 0}}, InvalidArgument, "num_groups"},
      {"RMSNormalization", {randomTensor({1}, 1, DType::Float64), three}, {}, ShapeMismatch, "[3]"},
      {"LpNormalization", {x}, {{"p", 3}}, InvalidArgument, "p is 3"},
      {"SoftmaxCrossEntropyLoss", {x, ints({0, 3})}, {}, InvalidArgument, "target 3"},
      {"SoftmaxCrossEntropyLoss", {x, ints({0})}, {}, ShapeMismatch, "targets"},
      {"RandomUniformLike", {ints({1})}, {}, InvalidArgument, "dtype"},
      {"Multinomial", {floats({1, 2}, {0, kNaN})}, {}, InvalidArgument, "NaN"},
  });
}

TEST_CASE("an ignored target adds nothing to a loss, even if infinite", "[loss]") {
  expectClose(
      runOp("NegativeLogLikelihoodLoss", {floats({2, 2}, {-kInfinity, 0, -1, -3}), ints({-100, 1})},
            {{"ignore_index", -100}}),
      floats({}, {3}));
}

TEST_CASE("the generator gives Random123's known answers", "[random]") {
  CHECK(cpu::philox(0, 0) == 0x6cd10df2ff1dae59);
  CHECK(cpu::philox(0x13198a2e, 0x85a308d3243f6a88) == 0xf62a4c12dd7ce038);
}

TEST_CASE("draws have the mean and variance of their distribution", "[random]") {
  constexpr int64_t kCount = 10000;
  const Tensor quarters = floats({kCount}, Numbers(kCount, 0.25));
  const Tensor yes = Tensor::scalar(DType::Bool, 1);
  struct Row {
    const char* op;
    Tensors inputs;
    Attributes attributes;
    double mean;
    double variance;
  };
  const std::vector<Row> rows = {
      {"RandomUniform", {}, {{"shape", Ints{kCount}}, {"low", -1}, {"high", 5}}, 2, 3},
      {"RandomUniformLike", {quarters}, {{"dtype", DType::Float16}}, 0.5, 1.0 / 12},
      {"RandomNormal", {}, {{"shape", Ints{kCount}}, {"mean", 3}, {"scale", 2}}, 3, 4},
      {"RandomNormalLike", {quarters}, {}, 0, 1},
      {"Bernoulli", {quarters}, {{"dtype", DType::Bool}}, 0.25, 0.1875},
      // Classes 0 and 2, with probabilities 1/4 and 3/4.
      {"Multinomial",
       {floats({1, 3}, {0, -kInfinity, std::log(3)})},
       {{"sample_size", kCount}},
       1.5,
       0.75},
      // One in four is kept, and scaled to 1.
      {"Dropout", {quarters, floats({}, {0.75}), yes}, {}, 0.25, 0.1875},
  };
  for (Row row : rows) {
    CAPTURE(row.op);
    const Numbers draws = runOp(row.op, row.inputs, row.attributes.set("seed", 7)).toDoubles();
    CHECK(std::abs(meanOf(draws) - row.mean) < 4 * std::sqrt(row.variance / kCount));
    CHECK(std::abs(varianceOf(draws) / row.variance - 1) < 0.06);
  }
}

TEST_CASE("a seed repeats a session's stream, and nothing else does", "[random]") {
  const auto twoRuns = [](const Attributes& attributes) {
    const Graph graph = buildGraph({}, [&](Builder& builder, const Values&) -> Values {
      return {builder.op("RandomUniform", {}, Attributes(attributes).set("shape", Ints{8}))};
    });
    Executor executor(compile(graph, {cpuBackend()}));
    const Tensor first = executor.run({})[0].tensor.clone();
    return Tensors{first, executor.run({})[0].tensor.clone()};
  };
  const Tensors seeded = twoRuns({{"seed", 1.5}});
  CHECK(seeded[0] != seeded[1]);
  CHECK(seeded == twoRuns({{"seed", 1.5}}));
  CHECK(seeded != twoRuns({{"seed", 2.5}}));
  CHECK(twoRuns({}) != twoRuns({}));
}

}  // namespace
}  // namespace heddle::test
