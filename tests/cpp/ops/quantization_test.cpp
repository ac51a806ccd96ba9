// Quantised operators, against plain loops and against results recorded from ONNX Runtime.

#include <algorithm>
#include <array>
#include <cmath>

#include "graph/signature.h"
#include "support/harness.h"

namespace heddle::test {
namespace {

using enum DType;

/// Multiples of `step`, from `low` up to `high` times it, by a formula that is easily repeated.
Tensor pattern(DType dtype, Shape shape, int64_t low, int64_t high, double step = 1) {
  std::vector<double> values;
  for (const int64_t i : sequence(0, static_cast<int64_t>(elementCount(shape)))) {
    values.push_back(static_cast<double>(low + (i * i * 7 + i * 37 + 11) % (high - low)) * step);
  }
  return Tensor::fromDoubles(dtype, std::move(shape), values);
}

Tensor anyBytes(DType dtype, Shape shape, unsigned seed) {
  return randomTensor(std::move(shape), seed, dtype, 0, 256);
}

Tensor runExpansion(const char* op, const Tensors& inputs, const Attributes& attributes) {
  return run(inputs, [&](Builder& builder, const Values& operands) {
    return builder.addExpansion(*builder.op(op, operands, attributes).producer(), operands);
  })[0];
}

/// The product of both operands less their zero points, computed in float64.
Tensors centered(const Tensors& operands, const GraphBody& product) {
  return run(operands, [&](Builder& builder, const Values& x) {
    const auto real = [&](size_t i) { return cast(x[i], Float64) - cast(x[i + 2], Float64); };
    return Values{cast(product(builder, {real(0), real(1)})[0], Int32)};
  });
}

}  // namespace

TEST_CASE("operators give what ONNX Runtime 1.24 does, and so do their expansions",
          "[quantization]") {
  struct Case {
    const char* op;
    Tensors inputs;
    Attributes attributes;
    Tensor expected;
  };
  const std::vector<Case> cases = {
      {"com.microsoft.MatMulNBits",
       {pattern(Float32, {1, 40}, -9, 10, 0.25),
        pattern(Uint8, {3, 3, 8}, 0, 256),
        pattern(Float32, {3, 3}, 1, 8, 0.125),
        pattern(Uint8, {3, 2}, 0, 256),
        {},
        pattern(Float32, {3}, -9, 10, 0.25)},
       {{"K", 40}, {"N", 3}, {"bits", 4}, {"block_size", 16}},
       Tensor::fromDoubles(Float32, {1, 3}, {-36.3125, -1.5, -45.90625})},
      {"com.microsoft.MatMulNBits",
       {pattern(Float32, {1, 40}, -9, 10, 0.25),
        pattern(Uint8, {3, 3, 4}, 0, 256),
        pattern(Float32, {3, 3}, 1, 8, 0.125),
        {},
        {},
        {}},
       {{"K", 40}, {"N", 3}, {"bits", 2}, {"block_size", 16}},
       Tensor::fromDoubles(Float32, {1, 3}, {-8.0625, -0.5625, -0.8125})},
      {"com.microsoft.MatMulNBits",
       {pattern(Float32, {1, 32}, -9, 10, 0.25),
        pattern(Uint8, {3, 2, 16}, 0, 256),
        pattern(Float32, {3, 2}, 1, 8, 0.125),
        pattern(Uint8, {3, 2}, 0, 256),
        {},
        {}},
       {{"K", 32}, {"N", 3}, {"bits", 8}, {"block_size", 16}},
       Tensor::fromDoubles(Float32, {1, 3}, {509.8125, -314.5, 416.125})},
      {"com.microsoft.MatMulNBits",
       {pattern(Float32, {1, 48}, -9, 10, 0.25),
        pattern(Uint8, {3, 3, 8}, 0, 256),
        pattern(Float32, {3, 3}, 1, 8, 0.125),
        pattern(Float32, {3, 3}, 0, 8, 0.5),
        pattern(Int32, {48}, 0, 3),
        {}},
       {{"K", 48}, {"N", 3}, {"bits", 4}, {"block_size", 16}},
       Tensor::fromDoubles(Float32, {1, 3}, {17.375, 7.5, 24.59375})},
      {"com.microsoft.GatherBlockQuantized",
       {pattern(Uint8, {3, 9}, 0, 256), pattern(Int64, {1}, -3, 3),
        pattern(Float32, {3, 2}, 1, 8, 0.125), pattern(Uint8, {3, 1}, 0, 256)},
       {{"block_size", 16}},
       Tensor::fromDoubles(Float32, {1, 18},
                           {0, 5.25, 6, 6.75, 10.5, 9, 1.5, 0.75, 3, 4.5, 3, 9, 1.5, 2.25, 10.5,
                            7.5, 0.25, -0.375})},
      {"com.microsoft.GatherBlockQuantized",
       {pattern(Uint4, {3, 17}, 0, 16), pattern(Int64, {3}, -3, 3),
        pattern(Float32, {3, 2}, 1, 8, 0.125)},
       {{"block_size", 16}, {"gather_axis", 1}},
       Tensor::fromDoubles(Float32, {3, 3},
                           {0.625, 8.125, 0.625, 2.25, 2.75, 2.25, 11.25, 5.25, 11.25})},
      {"com.microsoft.DynamicQuantizeMatMul",
       {pattern(Float32, {2, 5}, -9, 10, 0.25), pattern(Int8, {5, 3}, -64, 64),
        pattern(Float32, {3}, 1, 8, 0.125), pattern(Int8, {3}, -64, 64),
        pattern(Float32, {3}, -9, 10, 0.25)},
       {},
       Tensor::fromDoubles(Float32, {2, 3},
                           {160.7059, 63.22427, 5.372549, 17.06863, -131.6005, -0.3754902})},
      {"com.microsoft.MatMulIntegerToFloat",
       {pattern(Uint8, {2, 5}, 0, 256),
        pattern(Int8, {5, 3}, -64, 64),
        Tensor::scalar(Float32, 0.03125),
        pattern(Float32, {3}, 1, 8, 0.125),
        Tensor::scalar(Uint8, 100),
        {},
        pattern(Float32, {3}, -9, 10, 0.25)},
       {},
       Tensor::fromDoubles(Float32, {2, 3},
                           {41.76953, 204.2617, -41.91406, -176.3555, -263.207, 129.6484})},
      {"com.microsoft.QGemm",
       {pattern(Uint8, {2, 5}, 0, 256), Tensor::scalar(Float32, 0.03), Tensor::scalar(Uint8, 100),
        pattern(Int8, {3, 5}, -64, 64), pattern(Float32, {3}, 1, 8, 0.125),
        pattern(Int8, {3}, -64, 64), pattern(Int32, {3}, -999, 999), Tensor::scalar(Float32, 3.1),
        Tensor::scalar(Uint8, 128)},
       {{"transB", 1}, {"alpha", 0.5}},
       Tensor::fromDoubles(Uint8, {2, 3}, {134, 131, 122, 163, 182, 108})},
      {"com.microsoft.QLinearAdd",
       {pattern(Uint8, {2, 3}, 0, 256), Tensor::scalar(Float32, 0.031), Tensor::scalar(Uint8, 120),
        pattern(Uint8, {3}, 0, 256), Tensor::scalar(Float32, 0.017), Tensor::scalar(Uint8, 7),
        Tensor::scalar(Float32, 0.053), Tensor::scalar(Uint8, 99)},
       {},
       Tensor::fromDoubles(Uint8, {2, 3}, {37, 76, 129, 138, 53, 130})},
      {"com.microsoft.QLinearMul",
       {pattern(Uint8, {2, 3}, 0, 256), Tensor::scalar(Float32, 0.031), Tensor::scalar(Uint8, 120),
        pattern(Uint8, {3}, 0, 256), Tensor::scalar(Float32, 0.017), Tensor::scalar(Uint8, 7),
        Tensor::scalar(Float32, 0.053), Tensor::scalar(Uint8, 99)},
       {},
       Tensor::fromDoubles(Uint8, {2, 3}, {95, 68, 92, 102, 49, 94})},
      {"com.microsoft.QLinearSigmoid",
       {pattern(Uint8, {2, 3}, 0, 256),
        Tensor::scalar(Float32, 0.031),
        Tensor::scalar(Uint8, 120),
        Tensor::scalar(Float32, 0.004),
        {}},
       {},
       Tensor::fromDoubles(Uint8, {2, 3}, {8, 29, 111, 221, 9, 115})},
      {"com.microsoft.QLinearLeakyRelu",
       {pattern(Uint8, {2, 3}, 0, 256), Tensor::scalar(Float32, 0.031), Tensor::scalar(Uint8, 120),
        Tensor::scalar(Float32, 0.023), Tensor::scalar(Uint8, 50)},
       {{"alpha", 0.3}},
       Tensor::fromDoubles(Uint8, {2, 3}, {6, 24, 47, 138, 8, 48})},
      {"com.microsoft.QLinearSoftmax",
       {pattern(Uint8, {1, 2, 3}, 0, 256), Tensor::scalar(Float32, 0.01), Tensor::scalar(Uint8, 0),
        Tensor::scalar(Float32, 0.00390625), Tensor::scalar(Uint8, 0)},
       {{"axis", 1}, {"opset", 11}},
       Tensor::fromDoubles(Uint8, {1, 2, 3}, {17, 27, 48, 98, 18, 49})},
      {"com.microsoft.QLinearConcat",
       {Tensor::scalar(Float32, 0.047), Tensor::scalar(Uint8, 100), pattern(Uint8, {2, 3}, 0, 256),
        Tensor::scalar(Float32, 0.031), Tensor::scalar(Uint8, 120), pattern(Uint8, {2, 1}, 0, 256),
        Tensor::scalar(Float32, 0.017), Tensor::scalar(Uint8, 7)},
       {{"axis", 1}},
       Tensor::fromDoubles(Uint8, {2, 4}, {28, 57, 95, 101, 143, 31, 97, 117})},
      {"com.microsoft.QLinearAveragePool",
       {pattern(Uint8, {1, 2, 5, 3}, 0, 256), Tensor::scalar(Float32, 0.031),
        Tensor::scalar(Uint8, 120), Tensor::scalar(Float32, 0.023), Tensor::scalar(Uint8, 90)},
       {{"channels_last", 0}, {"kernel_shape", Ints{2, 3}}, {"strides", Ints{2, 2}}},
       Tensor::fromDoubles(Uint8, {1, 2, 2, 1}, {39, 156, 110, 85})},
      {"com.microsoft.QLinearGlobalAveragePool",
       {pattern(Uint8, {1, 2, 5, 3}, 0, 256), Tensor::scalar(Float32, 0.031),
        Tensor::scalar(Uint8, 120), Tensor::scalar(Float32, 0.023), Tensor::scalar(Uint8, 90)},
       {{"channels_last", 1}},
       Tensor::fromDoubles(Uint8, {1, 1, 1, 3}, {103, 72, 129})},
      {"com.microsoft.QuickGelu",
       {pattern(Float32, {2, 3}, -9, 10, 0.25)},
       {},
       Tensor::fromDoubles(Float32, {2, 3},
                           {0.3503884, 1.935659, 2.202168, 1.116934, -0.1542042, 0.1511997})},
      {"com.microsoft.BiasGelu",
       {pattern(Float32, {2, 3}, -9, 10, 0.25), pattern(Float32, {3}, 1, 8, 0.125)},
       {},
       Tensor::fromDoubles(Float32, {2, 3},
                           {0.9784186, 2.869192, 2.484476, 1.818007, -0.05628272, 0.3457312})},
      {"com.microsoft.FastGelu",
       {pattern(Float32, {2, 3}, -9, 10, 0.25), pattern(Float32, {3}, 1, 8, 0.125)},
       {},
       Tensor::fromDoubles(Float32, {2, 3},
                           {0.9782248, 2.869643, 2.484916, 1.817999, -0.0562828, 0.345714})},
      {"QLinearConv",
       {pattern(Uint8, {1, 2, 3, 3}, 0, 256), Tensor::scalar(Float32, 0.031),
        Tensor::scalar(Uint8, 120), pattern(Int8, {2, 1, 2, 2}, -64, 64),
        pattern(Float32, {2}, 1, 8, 0.125), pattern(Int8, {2}, 0, 1), Tensor::scalar(Float32, 1.3),
        Tensor::scalar(Uint8, 128), pattern(Int32, {2}, -999, 999)},
       {{"group", 2}},
       Tensor::fromDoubles(Uint8, {1, 2, 2, 2}, {255, 89, 158, 170, 81, 255, 21, 42})},
  };
  for (const Case& c : cases) {
    INFO(c.op);
    expectClose(runOp(c.op, c.inputs, c.attributes), c.expected);
    expectClose(runExpansion(c.op, c.inputs, c.attributes), c.expected);
  }
}

TEST_CASE("each element is quantised with the parameters of its block", "[quantization]") {
  const Shape shape = {3, 11, 37};
  for (const DType dtype : {Int8, Uint8, Int4, Uint2, Int16}) {
    // An axis of -1 stands for one scale, and a block of 0 for one at each index.
    for (const auto& [axis, block] : {std::pair(-1, 0), {1, 0}, {2, 0}, {1, 4}, {2, 5}}) {
      INFO(text(dtype, ", axis ", axis, ", block ", block));
      Shape blocks = axis < 0 ? Shape() : Shape{shape[axis]};
      if (block > 0) (blocks = shape)[axis] = ceilDiv(shape[axis], block);
      const Tensor x = pattern(Float32, shape, -99, 99, 0.25);
      const Tensor scales = pattern(Float32, blocks, 1, 6, 0.0625);
      const Tensor zeros = pattern(dtype, blocks, 0, 3);
      const double span = std::ldexp(1, bitsOf(dtype));
      const double low = isSignedInteger(dtype) ? -span / 2 : 0;
      std::vector<double> quantized;
      std::vector<double> restored;
      for (size_t i = 0; i < x.size(); ++i) {
        std::array<size_t, 3> at = {i / 37 / 11, i / 37 % 11, i % 37};
        size_t index = axis < 0 ? 0 : at[axis];
        if (block > 0) {
          at[axis] /= block;
          index = (at[0] * blocks[1] + at[1]) * blocks[2] + at[2];
        }
        const double scale = scales.doubleAt(index);
        const double zero = zeros.doubleAt(index);
        quantized.push_back(
            std::clamp(std::nearbyint(x.doubleAt(i) / scale) + zero, low, low + span - 1));
        restored.push_back((quantized.back() - zero) * scale);
      }
      const Attributes attributes = {{"axis", axis}, {"block_size", block}};
      const Tensor y = runOp("QuantizeLinear", {x, scales, zeros}, attributes);
      expectClose(y, Tensor::fromDoubles(dtype, shape, quantized));
      expectClose(runOp("DequantizeLinear", {y, scales, zeros}, attributes),
                  floats(shape, restored), 0);
    }
  }
}

TEST_CASE("DynamicQuantizeLinear takes zeros and empty tensors", "[quantization]") {
  for (const Shape& shape : {Shape{2, 3}, Shape{0, 3}, Shape{}}) {
    const Tensors y = runOp("DynamicQuantizeLinear", {Tensor::zeros(Float32, shape)}, {}, 3);
    expectClose(y[0], Tensor::zeros(Uint8, shape));
    expectClose(y[1], floats({}, {1}));
    expectClose(y[2], Tensor::scalar(Uint8, 0));
  }
}

TEST_CASE("MatMulInteger is exact", "[quantization]") {
  // The shapes of A, B and their zero points.
  const std::vector<std::array<Shape, 4>> cases = {
      {{{2, 19, 33}, {33, 21}, {}, {21}}}, {{{2, 1, 5, 8}, {3, 8, 9}, {2, 1, 5, 1}, {3, 1, 9}}},
      {{{7}, {2, 7, 3}, {1}, {}}},         {{{3, 7}, {7}, {3, 1}, {}}},
      {{{3, 0}, {0, 2}, {}, {}}},          {{{0, 2}, {2, 2}, {}, {}}},
  };
  for (const auto& shapes : cases) {
    for (const auto& [left, right] : {std::pair(Uint8, Int8), {Int8, Uint8}}) {
      INFO(text(shapes[0], " by ", shapes[1], " from ", left));
      const Tensors operands = {anyBytes(left, shapes[0], 1), anyBytes(right, shapes[1], 2),
                                anyBytes(left, shapes[2], 3), anyBytes(right, shapes[3], 4)};
      const auto product = [](Builder&, const Values& x) { return Values{matmul(x[0], x[1])}; };
      expectClose(runOp("MatMulInteger", operands), centered(operands, product)[0]);
    }
  }
  // Past what float32 or pairs of 16 bits would hold.
  const Tensor largest = pattern(Uint8, {1001}, 255, 256);
  expectClose(runOp("MatMulInteger", {largest, largest}), Tensor::scalar(Int32, 255 * 255 * 1001));
}

TEST_CASE("QLinearMatMul takes scales of every float dtype", "[quantization]") {
  const Tensor x = Tensor::fromInts(Int8, {1, 1}, {11});
  const Tensor zero = Tensor::scalar(Int8, 1);
  for (const DType dtype : {Float32, Float16, BFloat16}) {
    const Tensor half = Tensor::scalar(dtype, 0.5);
    expectClose(runOp("QLinearMatMul", {x, half, zero, x, half, zero, half, zero}),
                Tensor::fromInts(Int8, {1, 1}, {51}));
  }
}

TEST_CASE("ConvInteger is exact, and pads with the zero point", "[quantization]") {
  struct Case {
    Shape x;
    Shape w;
    Attributes attributes;
  };
  const std::vector<Case> cases = {
      {{2, 6, 9, 7},
       {20, 3, 3, 3},
       {{"group", 2}, {"pads", Ints{1, 0, 2, 1}}, {"strides", Ints{2, 1}}}},
      {{1, 3, 21}, {3, 1, 4}, {{"group", 3}, {"dilations", Ints{2}}, {"auto_pad", "SAME_LOWER"}}},
      {{1, 2, 3, 4, 3}, {2, 2, 2, 1, 2}, {}},
      {{0, 2, 3}, {2, 2, 2}, {}},
      {{1, 0, 3}, {2, 0, 2}, {}},
  };
  for (const Case& c : cases) {
    INFO(text(c.x, " by ", c.w));
    const Tensors operands = {anyBytes(Uint8, c.x, 1), anyBytes(Int8, c.w, 2),
                              anyBytes(Uint8, {}, 3), anyBytes(Int8, {}, 4)};
    const auto product = [&](Builder&, const Values& x) {
      return Values{emit("Conv", x, c.attributes)};
    };
    expectClose(runOp("ConvInteger", operands, c.attributes), centered(operands, product)[0]);
  }
}

TEST_CASE("the kernel of MatMulNBits agrees with its expansion", "[quantization]") {
  constexpr const char* kOp = "com.microsoft.MatMulNBits";
  for (const int64_t bits : {2, 4, 8}) {
    for (const auto& [rows, depth] : {std::pair(1, 70), {7, 70}, {0, 70}, {5, 0}}) {
      INFO(text(rows, " rows of ", depth, " at ", bits, " bits"));
      const int64_t blocks = ceilDiv(depth, 32);
      const Tensors inputs = {randomTensor({rows, depth}, 1),
                              anyBytes(Uint8, {21, blocks, 4 * bits}, 2),
                              randomTensor({21, blocks}, 3, Float32, 0, 0.01),
                              anyBytes(Uint8, {21, ceilDiv(blocks * bits, 8)}, 4),
                              {},
                              randomTensor({21}, 5)};
      const Attributes attributes = {{"K", depth}, {"N", 21}, {"bits", bits}, {"block_size", 32}};
      expectClose(runOp(kOp, inputs, attributes), runExpansion(kOp, inputs, attributes));
    }
  }
}

TEST_CASE("quantised weights stay quantised", "[quantization]") {
  const Graph graph = buildGraph({{Float32, Dims{4}}}, [](Builder& builder, const Values& x) {
    const Value weights = builder.constant(anyBytes(Int8, {4}, 1));
    return Values{x[0] * emit("DequantizeLinear", {weights, builder.scalar(Float32, 0.5)})};
  });
  CHECK(stepsOf(graph) == "DequantizeBytes Mul");
}

TEST_CASE("quantised operators refuse what would read outside a tensor", "[quantization]") {
  const Tensor x = pattern(Float32, {2, 16}, 0, 9);
  const Tensor bytes = anyBytes(Uint8, {2, 8}, 1);
  const Tensor scales = pattern(Float32, {2, 1}, 1, 9);
  const Tensor three = anyBytes(Uint8, {3}, 1);
  const Attributes nBits = {{"K", 16}, {"N", 2}, {"block_size", 16}};
  const auto refuses = [](ErrorCode code, const char* mention, const char* op,
                          const Tensors& inputs, const Attributes& attributes = {}) {
    expectError(code, {op, mention}, [&] { runOp(op, inputs, attributes); });
  };
  using enum ErrorCode;
  refuses(ShapeMismatch, "scales", "QuantizeLinear", {x, floats({2}, {1, 1})});
  refuses(ShapeMismatch, "blocks", "DequantizeLinear", {bytes, scales}, {{"block_size", 4}});
  refuses(ShapeMismatch, "zero points", "DequantizeLinear", {bytes, floats({}, {1}), three});
  refuses(InvalidArgument, "output_dtype", "QuantizeLinear", {x, floats({}, {1}), three},
          {{"output_dtype", Int8}});
  refuses(ShapeMismatch, "[3]", "MatMulInteger", {bytes, bytes.reshaped({8, 2}), three});
  refuses(ShapeMismatch, "size of B", "com.microsoft.MatMulNBits", {x, three, scales}, nBits);
  refuses(InvalidArgument, "g_idx", "com.microsoft.MatMulNBits",
          {x, bytes, scales, {}, pattern(Int32, {16}, 1, 2)}, nBits);
  refuses(InvalidArgument, "index 2", "com.microsoft.GatherBlockQuantized",
          {bytes, ints({2}), scales});
}

}  // namespace heddle::test
