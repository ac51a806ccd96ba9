// Matrix products and convolutions, held against their definitions summed in float64.
#include <cmath>
#include <limits>

#include "cpu/common/tensor_adaptor.h"
#include "support/harness.h"

namespace heddle::test {
namespace {

using cpu::adapt;

Tensor converted(const Tensor& tensor, DType dtype) {
  return Tensor::fromDoubles(dtype, tensor.shape(), tensor.toDoubles());
}

Ints coordinatesOf(size_t number, std::span<const int64_t> shape) {
  Ints coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; number /= static_cast<size_t>(shape[axis])) {
    coordinates[axis] = static_cast<int64_t>(number) % shape[axis];
  }
  return coordinates;
}

/// The matrix of `stack` that broadcasts to the given coordinates of a batch.
size_t matrixAt(const Shape& stack, const Ints& batch) {
  int64_t number = 0;
  for (size_t axis = 0; axis + 2 < stack.size(); ++axis) {
    number = number * stack[axis] + batch[batch.size() + 2 + axis - stack.size()] % stack[axis];
  }
  return static_cast<size_t>(number);
}

Tensor referenceMatMul(Tensor a, Tensor b, const Shape& shape) {
  const auto batch = std::span(shape).first(std::max({a.rank(), b.rank(), size_t{2}}) - 2);
  if (a.rank() == 1) a = a.reshaped({1, a.dim(0)});
  if (b.rank() == 1) b = b.reshaped({b.dim(0), 1});
  const auto left = adapt<float, 3>(a);
  const auto right = adapt<float, 3>(b);
  std::vector<double> sums;
  for (size_t matrix = 0; matrix < elementCount(batch); ++matrix) {
    const size_t p = matrixAt(a.shape(), coordinatesOf(matrix, batch));
    const size_t q = matrixAt(b.shape(), coordinatesOf(matrix, batch));
    for (int64_t row = 0; row < a.dim(-2); ++row) {
      for (int64_t column = 0; column < b.dim(-1); ++column) {
        double& sum = sums.emplace_back(0);
        for (int64_t k = 0; k < a.dim(-1); ++k)
          sum += double{left(p, row, k)} * right(q, k, column);
      }
    }
  }
  return floats(shape, sums);
}

void checkMatMul(const Shape& left, const Shape& right, const Shape& result) {
  INFO(text(left, " by ", right));
  const Tensor a = randomTensor(left, 1);
  const Tensor b = randomTensor(right, 2);
  expectClose(runOp("MatMul", {a, b}), referenceMatMul(a, b, result), 1e-4);
}

struct Convolution {
  Shape x;
  Shape weights;
  /// The result's shape.
  Shape y;
  Attributes attributes;
  /// The padding before each axis, where the attributes do not spell it out.
  Ints padding;
};

/// Both directions join the same pairs of pixels: a window's position and what a tap of it meets.
Tensor referenceConv(const Convolution& conv, bool transposed, const Tensors& operands) {
  const size_t rank = conv.x.size() - 2;
  const Ints strides = conv.attributes.intsOr("strides", Ints(rank, 1));
  const Ints dilations = conv.attributes.intsOr("dilations", Ints(rank, 1));
  const Ints pads =
      conv.attributes.intsOr("pads", conv.padding.empty() ? Ints(rank) : conv.padding);
  const int64_t groups = conv.attributes.has("group") ? conv.attributes.integer("group") : 1;
  const auto spatial = [](const Shape& shape) { return std::span(shape).subspan(2); };
  const auto flat = [&](const Tensor& tensor) {
    const auto pixels = static_cast<int64_t>(elementCount(spatial(tensor.shape())));
    return tensor.reshaped({tensor.dim(0), tensor.dim(1), pixels});
  };

  const Tensor sums = Tensor::zeros(DType::Float64, conv.y);
  const auto x = adapt<float, 3>(flat(operands[0]));
  const auto weights = adapt<float, 3>(flat(operands[1]));
  auto y = adapt<double, 3>(flat(sums));
  for (size_t i = 0; i < y.size(); ++i) {
    y.flat(i) = operands[2].doubleAt(i / y.shape(2) % y.shape(1));
  }

  const auto positions = spatial(transposed ? conv.x : conv.y);
  const auto field = spatial(transposed ? conv.y : conv.x);
  const int64_t inputs = conv.x[1] / groups;
  const int64_t outputs = conv.y[1] / groups;
  for (size_t position = 0; position < elementCount(positions); ++position) {
    const Ints at = coordinatesOf(position, positions);
    for (size_t tap = 0; tap < weights.shape(2); ++tap) {
      const Ints offset = coordinatesOf(tap, spatial(conv.weights));
      int64_t met = 0;
      bool inside = true;
      for (size_t axis = 0; axis < rank; ++axis) {
        const int64_t index =
            at[axis] * strides[axis] + offset[axis] * dilations[axis] - pads[axis];
        inside = inside && index >= 0 && index < field[axis];
        met = met * field[axis] + index;
      }
      for (int64_t image = 0; inside && image < conv.x[0]; ++image) {
        for (int64_t m = 0; m < conv.y[1]; ++m) {
          double sum = 0;
          for (int64_t i = 0; i < inputs; ++i) {
            const int64_t c = m / outputs * inputs + i;
            sum += transposed ? double{x(image, c, position)} * weights(c, m % outputs, tap)
                              : double{x(image, c, met)} * weights(m, i, tap);
          }
          y(image, m, transposed ? static_cast<size_t>(met) : position) += sum;
        }
      }
    }
  }
  return sums;
}

void checkConvolutions(std::string_view op, const std::vector<Convolution>& cases) {
  for (const Convolution& conv : cases) {
    INFO(text(conv.x, " with ", conv.weights));
    Tensors operands{randomTensor(conv.x, 1), randomTensor(conv.weights, 2),
                     randomTensor({conv.y[1]}, 3)};
    const Tensor expected = referenceConv(conv, op == "ConvTranspose", operands);
    expectClose(runOp(op, operands, conv.attributes), converted(expected, DType::Float32), 1e-4);
    if (expected.size() > 1000) continue;
    for (Tensor& operand : operands) operand = converted(operand, DType::Float64);
    expectClose(runOp(op, operands, conv.attributes), expected, 1e-12);
  }
}

Attributes padded(const Ints& pads, Attributes attributes = {}) {
  return attributes.set("pads", pads);
}

/// Requires the steps that `body` compiles to, and the numbers of the same graph run as written.
void checkFusion(const std::vector<Shape>& shapes, const std::string& steps,
                 const GraphBody& body) {
  Tensors inputs;
  std::vector<ValueType> types;
  for (const Shape& shape : shapes) {
    inputs.push_back(randomTensor(shape, static_cast<unsigned>(inputs.size())));
    types.push_back(ValueType::of(inputs.back()));
  }
  const Graph graph = buildGraph(types, body);
  CHECK(stepsOf(graph) == steps);
  const Tensors expected = runGraph(graph, inputs, false);
  const Tensors actual = runGraph(graph, inputs);
  for (size_t i = 0; i < expected.size(); ++i) expectClose(actual[i], expected[i], 1e-4);
}

Value weights(Value beside, Shape shape) {
  return beside.builder().constant(randomTensor(std::move(shape), 7, DType::Float32, -0.3, 0.3));
}

}  // namespace

TEST_CASE("MatMul is right at every edge of its tiles", "[products]") {
  for (const int64_t rows : {1, 2, 3, 4, 5, 6, 7, 13}) {
    for (const int64_t columns : {1, 4, 7, 8, 21, 32, 43}) {
      const int64_t depth = (rows * 7 + columns) % 18 + 1;
      checkMatMul({rows, depth}, {depth, columns}, {rows, columns});
    }
  }
  // Several blocks of columns read in place; of rows; of panels; of single panels.
  checkMatMul({2, 6}, {6, 531}, {2, 531});
  checkMatMul({251, 3}, {3, 9}, {251, 9});
  checkMatMul({7, 700}, {700, 75}, {7, 75});
  checkMatMul({7, 3100}, {3100, 17}, {7, 17});
}

TEST_CASE("MatMul takes vectors, batches and empty tensors as NumPy does", "[products]") {
  checkMatMul({5}, {5}, {});
  checkMatMul({5}, {2, 5, 9}, {2, 9});
  checkMatMul({2, 3, 5}, {5}, {2, 3});
  checkMatMul({2, 3, 4, 5}, {5, 9}, {2, 3, 4, 9});
  checkMatMul({2, 3, 1, 5}, {2, 1, 5, 9}, {2, 3, 1, 9});
  checkMatMul({3, 1, 4, 5}, {2, 5, 9}, {3, 2, 4, 9});
  checkMatMul({4, 5}, {2, 3, 5, 1}, {2, 3, 4, 1});
  checkMatMul({0, 2}, {2}, {0});
  checkMatMul({2, 3, 0}, {2, 0, 9}, {2, 3, 9});
  checkMatMul({3, 2}, {2, 0}, {3, 0});
  checkMatMul({1, 3, 2}, {0, 2, 4}, {0, 3, 4});
}

TEST_CASE("MatMul computes float64 and integers in their own type", "[products]") {
  for (const DType dtype : {DType::Float64, DType::Int32, DType::Int64}) {
    const Tensor a = Tensor::fromInts(dtype, {2, 1, 2}, {16777217, -2, 3, 4});
    const Tensor b = Tensor::fromInts(dtype, {2, 2}, {1, 0, 1, -5});
    expectClose(runOp("MatMul", {a, b}), Tensor::fromInts(dtype, {2, 1, 2}, {16777215, 10, 7, -20}),
                0);
  }
  const Tensor large = Tensor::fromInts(DType::Int32, {1}, {65537});
  expectClose(runOp("MatMul", {large, large}), Tensor::fromInts(DType::Int32, {}, {131073}));
}

TEST_CASE("Gemm and FusedMatMul transpose and scale", "[products]") {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const Tensor a = floats({2, 2}, {1, 2, 3, 4});
  expectClose(runOp("Gemm", {a, a, floats({1}, {nan})}, {{"transA", 1}, {"beta", 0.0}}),
              floats({2, 2}, {10, 14, 14, 20}));
  const Tensor whole = converted(a, DType::Int32);
  expectClose(runOp("Gemm", {whole, whole}, {{"alpha", 0.5}}),
              Tensor::fromInts(DType::Int32, {2, 2}, {3, 5, 7, 11}));
  // The matrices are [[1, 2], [5, 6]] and [[3, 4], [7, 8]], each transposed.
  expectClose(runOp("com.microsoft.FusedMatMul",
                    {floats({2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8}), floats({1, 2, 1}, {1, 10})},
                    {{"transBatchA", 1}, {"transA", 1}, {"alpha", 2.0}}),
              floats({2, 2, 1}, {102, 124, 146, 168}));
}

TEST_CASE("Conv is right for dense and grouped kernels", "[products]") {
  const Ints two{2, 2};
  checkConvolutions(
      "Conv",
      {{{2, 3, 13, 11}, {10, 3, 7, 7}, {2, 10, 7, 6}, padded({3, 3, 3, 3}, {{"strides", two}})},
       {{1, 33, 5, 4}, {9, 33, 3, 2}, {1, 9, 5, 5}, padded({2, 0, 0, 2})},
       {{1, 2, 9, 8}, {3, 2, 2, 3}, {1, 3, 9, 6}, padded({1, 1, 1, 1}, {{"dilations", two}})},
       {{3, 5, 10, 9}, {12, 5, 1, 1}, {3, 12, 10, 9}},
       {{1, 5, 6, 7}, {4, 5, 1, 1}, {1, 4, 3, 4}, {{"strides", two}}},
       {{1, 6, 5, 5}, {27, 2, 3, 3}, {1, 27, 3, 3}, {{"group", 3}}},
       {{1, 4, 6}, {8, 1, 3}, {1, 8, 4}, {{"group", 4}}},
       {{1, 3, 6}, {3, 1, 3}, {1, 3, 4}, {{"group", 3}}},
       {{1, 1, 900}, {2, 1, 16}, {1, 2, 295}, {{"strides", Ints{3}}}},
       {{1, 800, 3}, {42, 400, 3}, {1, 42, 1}, {{"group", 2}}},
       {{2, 2, 4, 3, 5}, {3, 2, 2, 3, 2}, {2, 3, 4, 2, 5}, padded({1, 0, 1, 0, 1, 0})},
       {{1, 2, 1}, {2, 2, 2}, {1, 2, 8}, padded({4, 4})},
       {{1, 2, 5}, {2, 2, 4}, {1, 2, 5}, {{"auto_pad", "SAME_UPPER"}}, {1}},
       {{1, 2, 5}, {2, 2, 4}, {1, 2, 5}, {{"auto_pad", "SAME_LOWER"}}, {2}},
       {{1, 2, 6}, {2, 2, 1}, {1, 2, 2}, {{"auto_pad", "SAME_LOWER"}, {"strides", Ints{3}}}}});
}

TEST_CASE("Conv is right for depthwise kernels", "[products]") {
  for (const int64_t width : {1, 2, 3, 5, 7}) {
    for (const int64_t stride : {1, 2, 3}) {
      const int64_t channels = 2 + width + stride;
      checkConvolutions(
          "Conv",
          {{{2, channels, 4, 19},
            {channels, 1, 3, width},
            {2, channels, 3 / stride + 1, (22 - width) / stride + 1},
            padded({1, 1, 1, 2}, {{"group", channels}, {"strides", Ints{stride, stride}}})}});
    }
  }
  checkConvolutions(
      "Conv",
      {{{1, 8, 9}, {8, 1, 3}, {1, 8, 9}, padded({2, 2}, {{"group", 8}, {"dilations", Ints{2}}})},
       {{2, 6, 9, 1}, {6, 1, 3, 1}, {2, 6, 7, 1}, {{"group", 6}}},
       {{2, 300, 45}, {300, 1, 3}, {2, 300, 45}, padded({2, 0}, {{"group", 300}})}});
}

TEST_CASE("Conv is right through Winograd's transforms", "[products]") {
  checkConvolutions("Conv",
                    {{{2, 16, 17, 14}, {20, 16, 3, 3}, {2, 20, 17, 14}, padded({1, 1, 1, 1})},
                     {{1, 16, 13, 12}, {16, 16, 3, 3}, {1, 16, 11, 13}, padded({0, 3, 0, 0})},
                     {{1, 20, 5, 7}, {76, 20, 3, 3}, {1, 76, 5, 7}, padded({1, 1, 1, 1})}});
}

TEST_CASE("Conv is right through Toom-Cook's transforms", "[products]") {
  checkConvolutions(
      "Conv", {{{1, 17, 101}, {35, 17, 7}, {1, 35, 94}, padded({9, 2}, {{"dilations", Ints{3}}})},
               {{2, 18, 500}, {33, 18, 11}, {2, 33, 500}, padded({10, 0})}});
}

TEST_CASE("Convolutions are right along lines", "[products]") {
  const Attributes grouped{{"strides", Ints{2, 3}}, {"group", 2}};
  checkConvolutions("Conv",
                    {{{2, 4, 5, 40}, {6, 2, 3, 4}, {2, 6, 3, 14}, padded({1, 2, 1, 1}, grouped)}});
  checkConvolutions("ConvTranspose",
                    {{{2, 4, 2, 17}, {4, 5, 3, 2}, {2, 10, 4, 48}, padded({1, 2, 0, 0}, grouped)}});
}

TEST_CASE("ConvTranspose is right for every relation of kernel, stride and dilation",
          "[products]") {
  for (const int64_t kernel : {1, 2, 5}) {
    for (const int64_t stride : {1, 2, 4}) {
      for (const int64_t dilation : {1, 2, 3}) {
        INFO(text("stride ", stride, ", dilation ", dilation));
        const int64_t size = 7 * stride + (kernel - 1) * dilation + 1 - 3;
        const Attributes attributes{{"strides", Ints{stride}}, {"dilations", Ints{dilation}}};
        checkConvolutions("ConvTranspose",
                          {{{2, 3, 8}, {3, 9, kernel}, {2, 9, size}, padded({1, 2}, attributes)}});
      }
    }
  }
  const Ints two{2, 2};
  checkConvolutions(
      "ConvTranspose",
      {{{2, 33, 4, 3},
        {33, 5, 3, 4},
        {2, 5, 8, 9},
        padded({1, 1, 1, 0}, {{"strides", Ints{2, 3}}, {"output_padding", Ints{1, 0}}})},
       {{1, 4, 3, 3}, {4, 3, 3, 3}, {1, 6, 7, 7}, {{"strides", two}, {"group", 2}}},
       {{1, 5, 3, 9}, {5, 1, 3, 5}, {1, 5, 7, 21}, {{"strides", two}, {"group", 5}}},
       {{1, 2, 2, 3, 2}, {2, 2, 3, 2, 3}, {1, 2, 5, 6, 5}, {{"strides", Ints{2, 2, 2}}}},
       {{2, 2, 3, 1}, {2, 3, 3, 1}, {2, 3, 7, 1}, {{"strides", two}}},
       {{1, 2, 300}, {2, 2, 4}, {1, 2, 602}, {{"strides", Ints{2}}}},
       {{1, 2, 1}, {2, 2, 2}, {1, 2, 2}, {{"strides", Ints{1000}}}},
       {{1, 2, 4}, {2, 2, 3}, {1, 2, 8}, {{"strides", Ints{2}}, {"auto_pad", "SAME_UPPER"}}, {0}},
       {{1, 2, 4}, {2, 2, 3}, {1, 2, 8}, {{"strides", Ints{2}}, {"auto_pad", "SAME_LOWER"}}, {1}},
       {{1, 2, 4}, {2, 2, 3}, {1, 2, 3}, {{"output_shape", Ints{1, 2, 3}}}, {2}}});
}

TEST_CASE("Convolutions take empty tensors", "[products]") {
  checkConvolutions("Conv", {{{0, 2, 5}, {3, 2, 3}, {0, 3, 3}},
                             {{2, 0, 5, 5}, {3, 0, 3, 3}, {2, 3, 3, 3}},
                             {{1, 2, 5}, {0, 2, 3}, {1, 0, 3}},
                             {{1, 2, 0}, {3, 2, 3}, {1, 3, 0}, padded({1, 1})},
                             {{1, 2, 0}, {3, 2, 2}, {1, 3, 3}, padded({2, 2})}});
  checkConvolutions("ConvTranspose", {{{2, 0, 3}, {0, 3, 2}, {2, 3, 6}, {{"strides", Ints{2}}}},
                                      {{1, 2, 0}, {2, 3, 3}, {1, 3, 2}}});
}

TEST_CASE("Products refuse operands and attributes that do not fit", "[products]") {
  struct Refusal {
    const char* op;
    std::vector<Shape> shapes;
    Attributes attributes;
    const char* cause;
    ErrorCode code = ErrorCode::ShapeMismatch;
  };
  const std::vector<Shape> fitting{{1, 2, 5}, {2, 2, 3}};
  const ErrorCode invalid = ErrorCode::InvalidArgument;
  for (const Refusal& refusal : std::vector<Refusal>{
           {"MatMul", {{2, 3}, {4, 5}}, {}, "inner dimensions"},
           {"MatMul", {{}, {4}}, {}, "scalar"},
           {"MatMul", {{2, 1, 1}, {3, 1, 1}}, {}, "broadcast"},
           {"Gemm", {{1, 2}, {2, 3}, {4, 3}}, {}, "[4, 3]"},
           {"Conv", {{2, 5}, {2, 5}}, {}, "spatial axis"},
           {"Conv", {{1, 3, 5}, {2, 2, 3}}, {}, "channels"},
           {"Conv", {{1, 4, 5}, {3, 2, 3}}, {{"group", 2}}, "group"},
           {"Conv", {{1, 2, 5}, {2, 2, 3}, {3}}, {}, "bias"},
           {"Conv", {{1, 2, 2}, {2, 2, 3}}, {}, "kernel fits"},
           {"Conv", {{1, 2, 2}, {2, 2, 0}}, {}, "kernel's size"},
           {"Conv", fitting, {{"kernel_shape", Ints{2}}}, "kernel_shape"},
           {"Conv", fitting, {{"group", 0}}, "group must be positive", invalid},
           {"Conv", fitting, {{"strides", Ints{0}}}, "strides", invalid},
           {"Conv", fitting, {{"dilations", Ints{1, 1}}}, "dilations", invalid},
           {"Conv", fitting, padded({-1, 0}), "pads", invalid},
           {"Conv", fitting, padded({1, 1}, {{"auto_pad", "VALID"}}), "auto_pad", invalid},
           {"ConvTranspose", fitting, padded({4, 4}), "padding"},
           {"ConvTranspose", fitting, {{"output_shape", Ints{7, 7}}}, "output_shape", invalid},
           {"com.microsoft.FusedConv", fitting, {{"activation", "Clip"}}, "params", invalid}}) {
    Tensors operands;
    for (const Shape& shape : refusal.shapes) operands.push_back(randomTensor(shape, 1));
    expectError(refusal.code, {refusal.cause},
                [&] { runOp(refusal.op, operands, refusal.attributes); });
  }
}

TEST_CASE("MatMul absorbs transposes", "[products]") {
  for (const Ints& order : {Ints{0, 2, 1, 3}, {0, 2, 3, 1}, {3, 1, 0, 2}, {1, 0, 3, 2}}) {
    const auto before = [&](const Shape& shape) {
      Shape original(shape.size());
      for (size_t axis = 0; axis < shape.size(); ++axis) original[order[axis]] = shape[axis];
      return original;
    };
    checkFusion({before({2, 3, 7, 10}), before({2, 3, 10, 19})}, "StridedMatMul",
                [&](Builder&, const Values& in) -> Values {
                  return {matmul(transpose(in[0], order), transpose(in[1], order))};
                });
    checkFusion({before({2, 3, 7, 10})}, "StridedMatMul",
                [&](Builder&, const Values& in) -> Values {
                  return {matmul(transpose(in[0], order), weights(in[0], {10, 19}))};
                });
  }
}

TEST_CASE("A few rows multiply a matrix where it lies, transposed or not", "[products]") {
  for (const int64_t depth : {3, 8, 14}) {
    for (const int64_t transposed : {0, 1}) {
      const Shape right = transposed == 1 ? Shape{11, depth} : Shape{depth, 11};
      checkFusion({{depth, 3}, right, {11}, {3, 11}}, "StridedMatMul",
                  [&](Builder&, const Values& in) -> Values {
                    const Attributes attributes{{"transA", 1}, {"transB", transposed}};
                    return {tanh(emit("Gemm", {in[0], in[1], in[2]}, attributes) + in[3])};
                  });
    }
  }
}

TEST_CASE("MatMul absorbs only the additions that it can broadcast", "[products]") {
  const GraphBody body = [](Builder&, const Values& in) -> Values {
    return {in[1] + matmul(in[0], weights(in[0], {5, 21}))};
  };
  for (const Shape& term : {Shape{}, {21}, {7, 1}, {1, 1, 21}, {7, 21}, {3, 1, 21}, {3, 7, 21}}) {
    checkFusion({{3, 7, 5}, term}, "StridedMatMul", body);
  }
  checkFusion({{3, 1, 5}, {3, 1, 21}}, "StridedMatMul", body);
  for (const Shape& term : {Shape{3, 7, 21}, {1, 1, 7, 21}}) {
    checkFusion({{1, 7, 5}, term}, "StridedMatMul Add", body);
  }
  checkFusion({{7, 5}, {5}, {7}}, "StridedMatMul",
              [](Builder&, const Values& in) -> Values { return {matmul(in[0], in[1]) + in[2]}; });
}

TEST_CASE("Products absorb a bias, a residual and an activation", "[products]") {
  const std::vector<std::function<Value(Value)>> activations{
      [](Value x) { return emit("Relu", {x}); },
      [](Value x) { return emit("Clip", {x, {}, x.builder().scalar(x.dtype(), 0.5)}); },
      [](Value x) { return emit("Gelu", {x}); },
      [](Value x) { return emit("Gelu", {x}, {{"approximate", "tanh"}}); },
      [](Value x) { return emit("HardSwish", {x}); },
      [](Value x) { return x * sigmoid(x); },
      [](Value x) { return sigmoid(x); },
      [](Value x) { return tanh(x); }};
  for (const auto& activation : activations) {
    checkFusion({{7, 10}}, "StridedMatMul", [&](Builder&, const Values& in) -> Values {
      const Value x = in[0];
      return {activation(emit("Gemm", {x, weights(x, {10, 10}), weights(x, {10})}) + x)};
    });
  }

  struct Layer {
    const char* op;
    Shape weights;
    Attributes attributes;
  };
  for (const Layer& layer : std::vector<Layer>{
           {"Conv", {20, 20, 1, 1}, {}},
           {"Conv", {20, 20, 3, 3}, padded({1, 1, 1, 1})},
           {"Conv", {20, 1, 3, 3}, padded({1, 1, 1, 1}, {{"group", 20}})},
           {"Conv", {20, 10, 1, 1}, {{"group", 2}}},
           {"ConvTranspose", {20, 20, 1, 3}, padded({0, 6, 0, 6}, {{"strides", Ints{1, 2}}})}}) {
    for (const auto& activation : {activations.front(), activations.back()}) {
      checkFusion({{1, 20, 10, 11}}, text("Transpose ChannelsLast", layer.op, " Transpose"),
                  [&](Builder&, const Values& in) -> Values {
                    const Value x = in[0];
                    const Value y =
                        emit(layer.op, {x, weights(x, layer.weights)}, layer.attributes);
                    return {activation(y + weights(x, {20, 1, 1}) + x)};
                  });
    }
  }
}

TEST_CASE("A product keeps a result that is needed as it is", "[products]") {
  const auto product = [](const Values& in) { return matmul(in[0], weights(in[0], {4, 4})); };
  checkFusion({{3, 4}}, "StridedMatMul Relu", [&](Builder&, const Values& in) -> Values {
    const Value y = product(in);
    return {y, emit("Relu", {y})};
  });
}

TEST_CASE("A product leaves to its program what a microkernel cannot do", "[products]") {
  const auto product = [](const Values& in) { return matmul(in[0], weights(in[0], {4, 4})); };
  checkFusion({{3, 4}}, "StridedMatMul", [&](Builder&, const Values& in) -> Values {
    return {emit("Relu", {product(in)}) + in[0]};
  });
  checkFusion({{3, 4}, {}}, "StridedMatMul", [&](Builder&, const Values& in) -> Values {
    return {emit("Clip", {product(in), in[1]})};
  });
}

TEST_CASE("A fused clamp passes NaN on", "[products]") {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const Tensors inputs{floats({2, 1}, {nan, -1}), floats({1, 9}, std::vector<double>(9, 1))};
  const Tensor y = run(inputs, [](Builder&, const Values& in) -> Values {
    return {emit("Relu", {matmul(in[0], in[1])})};
  })[0];
  std::vector<double> expected(9, nan);
  expected.resize(18, 0);
  expectClose(y, floats({2, 9}, expected));
}

TEST_CASE("FusedConv adds before it activates", "[products]") {
  expectClose(runOp("com.microsoft.FusedConv",
                    {floats({1, 1, 3}, {1, 2, 3}), floats({1, 1, 2}, {1, 1}), floats({1}, {1}),
                     floats({1, 1, 2}, {-6, 1})},
                    {{"activation", "LeakyRelu"}, {"activation_params", std::vector{0.25}}}),
              floats({1, 1, 2}, {-0.5, 7}));
}

}  // namespace heddle::test
