// Elementwise operators and casts, where the ONNX node cases do not reach.

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <limits>
#include <numbers>

#include "base/element.h"
#include "support/harness.h"

namespace heddle::test {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
constexpr int64_t kMost = std::numeric_limits<int64_t>::max();

Tensor vectorOf(DType dtype, const Ints& values) {
  return Tensor::fromInts(dtype, {std::ssize(values)}, values);
}

Tensor reals(const std::vector<double>& values, DType dtype = DType::Float32) {
  return Tensor::fromDoubles(dtype, {std::ssize(values)}, values);
}

Tensor strings(const std::vector<std::string>& values) {
  Tensor tensor = Tensor::allocate(DType::String, {std::ssize(values)});
  for (size_t i = 0; i < values.size(); ++i) tensor.setString(i, values[i]);
  return tensor;
}

/// Floats of every sign and exponent, NaN among them, and many of ordinary size.
Tensor allKindsOfFloat() {
  std::vector<double> values = {kInf, -kInf, 0, -0.0, 1, -1, 88.7, -103};
  for (uint64_t bits = 1; bits < (uint64_t{1} << 32); bits += 2100013) {
    values.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  for (int i = -1000; i <= 1000; ++i) values.push_back(i * 0.0127);
  // A sine or a cosine cancels next to these.
  for (int n = 1; n < 1 << 20; n += 1 + n / 64) values.push_back(n * std::numbers::pi / 2);
  return reals(values);
}

/// The element of `tensor` that broadcasting puts at a position of `shape`.
double broadcastAt(const Tensor& tensor, const Shape& shape, size_t position) {
  size_t index = 0;
  size_t stride = 1;
  for (size_t back = 1; back <= tensor.rank(); ++back) {
    const auto size = static_cast<size_t>(tensor.shape()[tensor.rank() - back]);
    const auto full = static_cast<size_t>(shape[shape.size() - back]);
    index += position % full % size * stride;
    position /= full;
    stride *= size;
  }
  return tensor.doubleAt(index);
}

}  // namespace

TEST_CASE("float32 functions are within a few ulp of the C library", "[elementwise]") {
  struct Case {
    const char* op;
    double (*exact)(double);
    double ulps;
    /// Also allowed, as a fraction of the argument.
    double slack = 0;
    Attributes attributes;
  };
  const std::vector<Case> cases = {
      {"Exp", [](double x) { return std::exp(x); }, 2},
      {"Log", [](double x) { return std::log(x); }, 2},
      {"Sin", [](double x) { return std::sin(x); }, 2},
      {"Cos", [](double x) { return std::cos(x); }, 2},
      {"Tanh", [](double x) { return std::tanh(x); }, 7},
      {"Erf", [](double x) { return std::erf(x); }, 7},
      {"Sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }, 3},
      {"Relu", [](double x) { return std::max(x, 0.0); }, 0},
      {"Round", [](double x) { return std::nearbyint(x); }, 0},
      {"Softplus", [](double x) { return x > 50 ? x : std::log1p(std::exp(x)); }, 4},
      {"Elu", [](double x) { return x > 0 ? x : std::expm1(x); }, 9},
      {"Gelu", [](double x) { return x < -50 ? 0 : x / 2 * std::erfc(-x / std::numbers::sqrt2); },
       0, 4e-7},
      {"Gelu",
       [](double x) {
         return x < -50 ? 0
                        : x / 2 * (1 + std::tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)));
       },
       0,
       4e-7,
       {{"approximate", "tanh"}}},
  };
  const Tensor x = allKindsOfFloat();
  for (const Case& c : cases) {
    const Tensor y = runOp(c.op, {x}, c.attributes);
    for (size_t i = 0; i < x.size(); ++i) {
      const double argument = x.doubleAt(i);
      const double exact = static_cast<float>(c.exact(argument));
      const double actual = y.doubleAt(i);
      if (actual == exact || (std::isnan(actual) && std::isnan(exact))) continue;
      const double allowed =
          c.ulps * FLT_EPSILON * std::abs(exact) + c.slack * std::abs(argument) + FLT_MIN;
      if (!std::isfinite(exact) || !(std::abs(actual - exact) <= allowed)) {
        FAIL(text(c.op, " of ", argument, " is ", actual, ", not ", exact));
      }
    }
  }
}

TEST_CASE("activation kernels agree with their expansions in float64", "[elementwise]") {
  const Tensor x = randomTensor({67}, 1, DType::Float32, -8, 8);
  for (const char* op :
       {"Relu", "Sigmoid", "Gelu", "Swish", "HardSigmoid", "HardSwish", "LeakyRelu"}) {
    INFO(op);
    const Tensor wide = runOp(op, {reals(x.toDoubles(), DType::Float64)});
    expectClose(runOp(op, {x}), reals(wide.toDoubles()), 1e-6);
  }
}

TEST_CASE("operands broadcast across strips and tiles", "[elementwise]") {
  const std::vector<std::array<Shape, 3>> cases = {
      {{{}, {}, {}}},
      {{{17001}, {}, {17001}}},
      {{{1}, {1031}, {1031}}},
      {{{700, 3}, {3}, {700, 3}}},
      {{{700, 3}, {700, 1}, {700, 3}}},
      {{{25, 701}, {701}, {25, 701}}},
      {{{3, 1}, {1, 1500}, {3, 1500}}},
      {{{2, 1, 9, 1, 5}, {7, 1, 4, 5}, {2, 7, 9, 4, 5}}},
      {{{3, 5, 11, 13}, {5, 1, 1}, {3, 5, 11, 13}}},
      {{{0, 3}, {1, 3}, {0, 3}}},
  };
  for (const auto& [left, right, shape] : cases) {
    for (const DType dtype : {DType::Float32, DType::Int16}) {
      INFO(text(left, " - ", right, " of ", dtype));
      const Tensor a = randomTensor(left, 1, dtype, -999, 999);
      const Tensor b = randomTensor(right, 2, dtype, -999, 999);
      const Tensor condition = randomTensor(right, 3, DType::Uint8, 0, 2);
      std::vector<double> difference(elementCount(shape));
      std::vector<double> chosen(difference.size());
      for (size_t i = 0; i < difference.size(); ++i) {
        difference[i] = broadcastAt(a, shape, i) - broadcastAt(b, shape, i);
        chosen[i] = broadcastAt(broadcastAt(condition, shape, i) != 0 ? a : b, shape, i);
      }
      const Tensors results = run({a, b, condition}, [](Builder&, const Values& x) -> Values {
        return {x[0] - x[1], where(cast(x[2], DType::Bool), x[0], x[1])};
      });
      expectClose(results[0], Tensor::fromDoubles(dtype, shape, difference), 0);
      expectClose(results[1], Tensor::fromDoubles(dtype, shape, chosen), 0);
    }
  }
}

TEST_CASE("integer arithmetic wraps and never traps", "[elementwise]") {
  struct Case {
    const char* op;
    DType dtype;
    Ints a, b, expected;
    Attributes attributes;
  };
  using enum DType;
  const std::vector<Case> cases = {
      {"Add", Int64, {kMost, (1LL << 53) + 1}, {1, 2}, {kLeast, (1LL << 53) + 3}},
      {"Add", Int32, {INT32_MAX}, {1}, {INT32_MIN}},
      {"Sub", Uint8, {1}, {2}, {255}},
      {"Mul", Uint16, {65535}, {65535}, {1}},
      {"Div", Int64, {kLeast, -7, 7}, {-1, 2, -2}, {kLeast, -3, -3}},
      {"Div", Int32, {INT32_MIN, -7}, {-1, 2}, {INT32_MIN, -3}},
      {"Div", Int64, {-7, 7}, {2, 2}, {-3, 3}},
      {"Div", Uint64, {-2, 5}, {2, -1}, {kMost, 0}},
      {"Mod", Int64, {kLeast, -7, 7}, {-1, 3, -3}, {0, 2, -2}},
      {"Mod", Int64, {kLeast, -7, 7}, {-1, 3, -3}, {0, -1, 1}, {{"fmod", 1}}},
      {"Pow", Int64, {3, -1, 2, 2}, {39, -3, -1, 64}, {4052555153018976267, -1, 0, 0}},
      {"Max", Uint64, {-1}, {1}, {-1}},
      {"Min", Uint32, {UINT32_MAX}, {1}, {1}},
      {"BitShift", Uint8, {255, 1, 1}, {1, 8, 200}, {254, 0, 0}, {{"direction", "LEFT"}}},
      {"BitShift", Uint64, {-1, -1}, {63, 64}, {1, 0}, {{"direction", "RIGHT"}}},
  };
  for (const Case& c : cases) {
    INFO(text(c.op, " of ", c.dtype));
    expectClose(runOp(c.op, {vectorOf(c.dtype, c.a), vectorOf(c.dtype, c.b)}, c.attributes),
                vectorOf(c.dtype, c.expected));
  }
  for (const char* op : {"Abs", "Neg"})
    expectClose(runOp(op, {ints({kLeast, -2})}), ints({kLeast, 2}));
  for (const char* op : {"Div", "Mod"}) {
    expectError(ErrorCode::InvalidArgument, {op, "division by zero"},
                [&] { runOp(op, {ints({1, 2}), ints({1, 0})}); });
  }
}

TEST_CASE("NaN passes through Min, Max and Clip", "[elementwise]") {
  for (const DType dtype : {DType::Float32, DType::Float64, DType::Float16}) {
    const Tensor a = reals({kNaN, 1, 2, -kInf, 5}, dtype);
    const Tensor b = reals({1, kNaN, 3, 0, kNaN}, dtype);
    expectClose(runOp("Min", {a, b}), reals({kNaN, kNaN, 2, -kInf, kNaN}, dtype));
    expectClose(runOp("Max", {a, b, a}), reals({kNaN, kNaN, 3, 0, kNaN}, dtype));
    expectClose(runOp("Clip", {a, {}, Tensor::scalar(dtype, 2)}),
                reals({kNaN, 1, 2, -kInf, 2}, dtype));
  }
}

TEST_CASE("the quick exponents of Pow give what pow does", "[elementwise]") {
  const std::vector<double> bases = {-kInf, -2, -0.0, 0.3, 7, kInf, kNaN};
  for (const double exponent : {2.0, 3.0, 0.5, -1.5}) {
    std::vector<double> powers = bases;
    for (double& power : powers) power = std::pow(power, exponent);
    expectClose(runOp("Pow", {reals(bases), floats({}, {exponent})}), reals(powers), 1e-6);
  }
}

TEST_CASE("Cast between any two dtypes agrees with converting single elements", "[elementwise]") {
  std::vector<DType> dtypes;
  for (int number = 1; number <= 26; ++number) {
    if (number != 8 && number != 14 && number != 15) dtypes.push_back(dtypeFromOnnx(number));
  }
  for (const DType from : dtypes) {
    const Tensor x =
        randomTensor({263}, 1, from, isFloat(from) || isSignedInteger(from) ? -200 : 0, 200);
    const Graph graph = buildGraph({ValueType::of(x)}, [&](Builder&, const Values& inputs) {
      Values casts;
      for (const DType to : dtypes) {
        casts.push_back(
            emit("Cast", inputs, {{"to", to}, {"saturate", 0}, {"round_mode", "nearest"}}));
      }
      return casts;
    });
    for (const Tensor& y : runGraph(graph, {x}, false)) {
      INFO(text(from, " to ", y.dtype()));
      const bool integers = !isFloat(from) && !isFloat(y.dtype());
      expectClose(y, integers ? vectorOf(y.dtype(), x.toInts()) : reals(x.toDoubles(), y.dtype()),
                  0);
    }
  }
}

TEST_CASE("half floats convert exactly, at every value and every tie", "[elementwise]") {
  for (const DType half : {DType::Float16, DType::BFloat16}) {
    std::vector<double> values;
    for (uint32_t bits = 0; bits < 0xFFFF; ++bits) {
      const double value = decodeNarrowFloat(half, bits);
      values.insert(values.end(),
                    {value, static_cast<float>((value + decodeNarrowFloat(half, bits + 1)) / 2)});
    }
    values.insert(values.end(), {65519.9, 65520, FLT_MAX, -1e-30});
    const Graph graph =
        buildGraph({ValueType::of(reals(values))}, [&](Builder&, const Values& x) -> Values {
          return {cast(cast(x[0], half), DType::Float32)};
        });
    expectClose(runGraph(graph, {reals(values)})[0], reals(reals(values, half).toDoubles()), 0);
  }
}

TEST_CASE("Cast takes floats out of range, and keeps lossy steps", "[elementwise]") {
  const Tensor x = reals({kNaN, kInf, -kInf, -0.2});
  expectClose(runOp("Cast", {x}, {{"to", DType::Int64}}), ints({0, kMost, kLeast, 0}));
  const Tensors truth = run({x}, [](Builder&, const Values& inputs) -> Values {
    return {cast(cast(inputs[0], DType::Int32), DType::Bool)};
  });
  expectClose(truth[0], vectorOf(DType::Bool, {0, 1, 1, 0}));
  const auto powers = [](const char* mode) {
    return runOp("Cast", {reals({1, 1.25, 1.5})}, {{"to", DType::Float8E8M0}, {"round_mode", mode}})
        .toInts();
  };
  CHECK(powers("up") == Ints{1, 2, 2});
  CHECK(powers("down") == Ints{1, 1, 1});
  CHECK(powers("nearest") == Ints{1, 1, 2});
}

TEST_CASE("strings are cast, compared and chosen", "[elementwise]") {
  const std::vector<std::pair<Tensor, Tensor>> pairs = {
      {reals({0.1, 100000, 16777216, -kInf, kNaN}),
       strings({"0.1", "100000", "16777216", "-INF", "NaN"})},
      {reals({0.1 + 0.2}, DType::Float64), strings({"0.30000000000000004"})},
      {ints({kLeast, kMost - 1}), strings({"-9223372036854775808", "9223372036854775806"})},
      {vectorOf(DType::Uint64, {-1}), strings({"18446744073709551615"})},
  };
  for (const auto& [numbers, words] : pairs) {
    expectClose(runOp("Cast", {numbers}, {{"to", DType::String}}), words);
    expectClose(runOp("CastLike", {words, numbers}), numbers, 0);
  }
  expectClose(runOp("CastLike", {strings({"100.5", "1E3"}), ints({})}), ints({100, 1000}));
  const Tensor same = runOp("Equal", {strings({"a", "", "b"}), strings({""})});
  expectClose(runOp("Where", {same, strings({"x"}), strings({"a", "", "b"})}),
              strings({"a", "x", "b"}));
  expectError(ErrorCode::InvalidArgument, {"\"1x\" is not a number"},
              [] { runOp("CastLike", {strings({"1x"}), ints({})}); });
}

TEST_CASE("shape arithmetic keeps its symbolic contents where they are certain", "[elementwise]") {
  Builder builder(builtinOps());
  const Dim size = builder.dimension("n");
  const Value n = shapeOf(builder.input("x", {DType::Float32, Dims{size}}));
  const auto contents = [](Value value) { return text(value.info().contents.value_or(Dims())); };
  const auto just = [](const Dim& dim) { return text(Dims{dim}); };
  CHECK(contents((n * 6 + 3) / 3 - n) == just(size + 1));
  CHECK(contents(binary("Mod", n * 4 + 1, 2)) == just(1));
  CHECK(contents(where(equal(n, -1), 1, n)) == just(size));
  CHECK(contents(maximum(-n, 0)) == just(0));
  CHECK(contents(cast(cast(n, DType::Int32), DType::Int64)) == just(size));
  CHECK(contents(emit("And", {less(n, n + 1), emit("Not", {greater(n, n)})})) == just(1));
  for (const Value uncertain : {(n - 5) / 2, equal(n, 3), cast(n, DType::Bool), n / 0,
                                cast(n * n, DType::Int32), n * 0x1p62 * 4}) {
    CHECK_FALSE(uncertain.info().contents);
  }
}

TEST_CASE("elementwise operators refuse operands that do not fit", "[elementwise]") {
  const Tensor x = floats({2}, {1, 2});
  const Tensor wide = floats({2, 2}, {1, 2, 3, 4});
  expectError(ErrorCode::ShapeMismatch, {"Add", "[2]", "[3]"},
              [&] { runOp("Add", {x, reals({1, 2, 3})}); });
  expectError(ErrorCode::ShapeMismatch, {"Clip"}, [&] { runOp("Clip", {x, x}); });
  expectError(ErrorCode::ShapeMismatch, {"PRelu"}, [&] { runOp("PRelu", {x, wide}); });
  expectError(ErrorCode::InvalidArgument, {"fmod"}, [&] { runOp("Mod", {x, x}); });
  expectError(ErrorCode::InvalidArgument, {"float32", "int64"},
              [&] { runOp("BitCast", {x}, {{"to", DType::Int64}}); });
}

}  // namespace heddle::test
