// Binding, memory, yielding, deferred nodes and control flow.
#include <cmath>

#include "cpu/backend.h"
#include "ops/control/control_flow.h"
#include "runtime/executor.h"
#include "support/harness.h"

namespace heddle::test {
namespace {

constexpr DType kF32 = DType::Float32;

ValueType vectorOf(DType dtype, const char* length = "") {
  return {dtype, Dims{Dim::symbol(length)}};
}

Executor executorOf(const std::vector<ValueType>& types, const GraphBody& body) {
  return Executor(compile(buildGraph(types, body), {cpuBackend()}));
}

Tensor runOnce(Executor& executor, const std::vector<Datum>& inputs) {
  return executor.run(inputs)[0].tensor;
}

Tensor flag(bool value) { return Tensor::scalar(DType::Bool, value ? 1 : 0); }
Tensor count(int64_t value) { return Tensor::fromInts(DType::Int64, {}, {value}); }

}  // namespace

TEST_CASE("one executor serves changing shapes, and earlier outputs stay intact", "[runtime]") {
  Executor executor = executorOf({vectorOf(kF32)}, [](Builder&, const Values& in) -> Values {
    return {concat({in[0] + 1, -in[0]}, 0) * 2};
  });
  const Tensor first = runOnce(executor, {floats({1}, {1})});
  const Tensor second = runOnce(executor, {floats({3}, {1, 2, 3})});
  expectClose(runOnce(executor, {floats({0}, {})}), floats({0}, {}));
  expectClose(runOnce(executor, {floats({1}, {5})}), floats({2}, {12, -10}));
  expectClose(first, floats({2}, {4, -2}));
  expectClose(second, floats({6}, {4, 6, 8, -2, -4, -6}));
}

TEST_CASE("a feed that does not fit is named, and the executor lives on", "[runtime]") {
  const ValueType type = vectorOf(kF32, "n");
  Executor executor = executorOf(
      {type, type}, [](Builder&, const Values& in) -> Values { return {in[0] + in[1]}; });
  const Tensor two = floats({2}, {1, 2});
  expectError(ErrorCode::ShapeMismatch, {"\"input1\"", "float32[n]", "float32[1]", "n is 2"},
              [&] { runOnce(executor, {two, floats({1}, {1})}); });
  expectError(ErrorCode::InvalidArgument, {"\"input0\"", "int64[2]"},
              [&] { runOnce(executor, {ints({1, 2}), two}); });
  expectClose(runOnce(executor, {two, two}), floats({2}, {2, 4}));
}

TEST_CASE("a refused feed is told which named dimension it contradicts", "[runtime]") {
  const Dim batch = Dim::symbol("batch");
  const Dim side = Dim::symbol("side");
  Executor executor = executorOf({{kF32, Dims{batch}}, {kF32, Dims{batch, side, side}}},
                                 [](Builder&, const Values& in) { return in; });
  expectError(ErrorCode::ShapeMismatch, {"[2, 1, 3], where side is 1 as on axis 1"}, [&] {
    runOnce(executor, {Tensor::zeros(kF32, {2}), Tensor::zeros(kF32, {2, 1, 3})});
  });
}

TEST_CASE("what inference could not decide is checked when shapes are bound", "[runtime]") {
  Executor executor =
      executorOf({vectorOf(kF32), vectorOf(kF32)},
                 [](Builder&, const Values& in) -> Values { return {in[0] + in[1]}; });
  const Tensor two = floats({2}, {1, 2});
  for (int attempt = 0; attempt < 2; ++attempt) {
    expectError(ErrorCode::ShapeMismatch, {"Add node", "[2]", "[3]"},
                [&] { runOnce(executor, {two, floats({3}, {1, 2, 3})}); });
  }
  expectClose(runOnce(executor, {floats({1}, {10}), two}), floats({2}, {11, 12}));
}

TEST_CASE("an expansion refuses at run time what it refuses with fixed shapes", "[runtime]") {
  const auto matrix = [] { return ValueType{kF32, Dims{Dim::symbol(), Dim::symbol()}}; };
  Executor executor =
      executorOf({matrix(), matrix(), matrix()},
                 [](Builder&, const Values& in) -> Values { return {emit("Gemm", in)}; });
  const Tensor one = floats({1, 1}, {3});
  const Tensor column = floats({2, 1}, {1, 2});
  expectError(ErrorCode::ShapeMismatch, {"Gemm", "[2, 1]", "[1, 1]"},
              [&] { runOnce(executor, {one, one, column}); });
  expectClose(runOnce(executor, {column, one, one}), floats({2, 1}, {6, 9}));
}

TEST_CASE("a constant too large for memory is named when it is reached", "[runtime]") {
  Executor executor = executorOf({}, [](Builder& b, const Values&) -> Values {
    return {emit("ConstantOfShape", {b.ints({int64_t{1} << 31, int64_t{1} << 31})})};
  });
  expectError(ErrorCode::LimitExceeded, {"ConstantOfShape_0"}, [&] { runOnce(executor, {}); });
}

TEST_CASE("sizes may come from data", "[runtime]") {
  Executor executor = executorOf({vectorOf(kF32), {DType::Int64, Dims()}},
                                 [](Builder&, const Values& in) -> Values {
                                   const Value tail = slice(in[0], 0, in[1], 99);
                                   return {tail * cast(dimOf(emit("NonZero", {tail}), 1), kF32)};
                                 });
  const Tensor x = floats({4}, {1, 0, 3, 4});
  expectClose(runOnce(executor, {x, count(1)}), floats({3}, {0, 6, 8}));
  expectClose(runOnce(executor, {x, count(-1)}), floats({1}, {4}));
  expectClose(runOnce(executor, {x, count(0)}), floats({4}, {3, 0, 9, 12}));
}

TEST_CASE("nodes with unknown ranks or parameters are compiled when they are reached",
          "[runtime]") {
  Executor executor =
      executorOf({{kF32}, vectorOf(DType::Int64)}, [](Builder&, const Values& in) -> Values {
        return {emit("ReduceSum", in, {{"keepdims", 0}}) + 1};
      });
  const Tensor matrix = floats({2, 2}, {1, 2, 3, 4});
  expectClose(runOnce(executor, {matrix, ints({0})}), floats({2}, {5, 7}));
  expectClose(runOnce(executor, {matrix, ints({1})}), floats({2}, {4, 8}));
  expectError(ErrorCode::InvalidArgument, {"ReduceSum node", "axis 2"},
              [&] { runOnce(executor, {matrix, ints({2})}); });
  expectClose(runOnce(executor, {floats({2}, {1, 2}), ints({0})}), floats({}, {4}));
}

TEST_CASE("a long chain needs few slots", "[runtime]") {
  const Executor executor =
      executorOf({{kF32, Dims{8, 8}}}, [](Builder&, const Values& in) -> Values {
        Value x = in[0];
        for (int layer = 0; layer < 50; ++layer) x = x + emit("Softmax", {tanh(x)});
        return {x};
      });
  CHECK(executor.plan().steps.size() == 150);
  CHECK(executor.plan().slotCount <= 4);
}

TEST_CASE("a result never overwrites an operand that is read in another order", "[runtime]") {
  const Tensor y = run({floats({2, 1}, {1, 2})}, [](Builder&, const Values& in) -> Values {
    const Value column = -in[0];
    return {-(column - reshape(column, {1, -1}))};
  })[0];
  expectClose(y, floats({2, 2}, {0, -1, 1, 0}));
}

TEST_CASE("a long step yields, resumes, and can be abandoned", "[runtime]") {
  const Tensor x =
      Tensor::fromDoubles(kF32, {256, 256}, std::vector<double>(size_t{256} * 256, 0.5));
  Executor executor = executorOf({ValueType::of(x)}, [](Builder&, const Values& in) -> Values {
    return {matmul(in[0], in[0])};
  });
  const std::vector<Datum> inputs{x};
  const auto resumeBriefly = [&] {
    TimeSlice expired(0);
    return executor.resume(expired);
  };
  executor.start(inputs);
  REQUIRE(resumeBriefly() == Status::Yield);
  executor.start(inputs);
  int yields = 0;
  while (resumeBriefly() == Status::Yield) ++yields;
  CHECK(yields > 0);
  CHECK(executor.finish()[0].tensor.toDoubles() == std::vector<double>(x.size(), 64));
}

TEST_CASE("a run that fails leaves no mark on the memory of later ones", "[runtime]") {
  Executor executor =
      executorOf({vectorOf(kF32), vectorOf(kF32)}, [](Builder&, const Values& in) -> Values {
        const Value table = reshape(in[0], {-1, 1}) * in[0];
        return {table, matmul(table, in[1])};
      });
  const Tensor two = floats({2}, {1, 2});
  const Tensor many = Tensor::zeros(kF32, {1000});
  expectError(ErrorCode::ShapeMismatch, {"1000"}, [&] { runOnce(executor, {many, two}); });
  const Tensor table = runOnce(executor, {two, two});
  expectClose(table, floats({2, 2}, {1, 2, 2, 4}));
  CHECK(table.storage()->bytes() == table.bytes());
}

TEST_CASE("a shape that passed through a branch is not changed by the next run", "[control]") {
  Executor executor =
      executorOf({{DType::Bool, Dims()}, vectorOf(kF32)}, [](Builder&, const Values& in) {
        const Value shape = emit("Shape", {in[1]});
        return ops::makeIf(
            in[0], [&]() -> Values { return {shape}; }, [&]() -> Values { return {-shape}; });
      });
  const Tensor first = runOnce(executor, {flag(true), Tensor::zeros(kF32, {2})});
  expectClose(runOnce(executor, {flag(true), Tensor::zeros(kF32, {3})}), ints({3}));
  expectClose(first, ints({2}));
}

TEST_CASE("the branch not taken never runs", "[control]") {
  Executor executor =
      executorOf({{DType::Bool, Dims()}, vectorOf(kF32, "n")}, [](Builder& b, const Values& in) {
        return ops::makeIf(
            in[0], [&]() -> Values { return {in[1] * 2}; },
            [&]() -> Values { return {gather(in[1], b.integer(7), 0)}; });
      });
  const Tensor x = floats({2}, {1, 2});
  expectClose(runOnce(executor, {flag(true), x}), floats({2}, {2, 4}));
  expectError(ErrorCode::InvalidArgument, {"If node", "Gather node", "7"},
              [&] { runOnce(executor, {flag(false), x}); });
  expectClose(runOnce(executor, {flag(true), x}), floats({2}, {2, 4}));
}

TEST_CASE("an If with a constant condition is inlined", "[control]") {
  const Graph graph = buildGraph({{kF32, Dims{2}}}, [](Builder&, const Values& in) {
    return ops::makeIf(
        equal(dimOf(in[0], 0), 2), [&]() -> Values { return {exp(in[0])}; },
        [&]() -> Values { return {log(in[0])}; });
  });
  CHECK(stepsOf(graph) == "Exp");
}

TEST_CASE("a loop carries values whose shapes change, through nested bodies", "[control]") {
  const GraphBody body = [](Builder& b, const Values& in) {
    return ops::makeLoop(
        b, in[1], {}, {b.constant(floats({1}, {1}))}, [&](const Values& p) -> Values {
          const Value grown = ops::makeIf(
              equal(p[0], 1), [&]() -> Values { return {concat({p[2], -in[0]}, 0)}; },
              [&]() -> Values { return {concat({p[2], in[0]}, 0)}; })[0];
          return {p[1], grown, in[0] * cast(p[0], kF32)};
        });
  };
  const Tensor x = floats({2}, {2, 3});
  const Tensors three = run({x, count(3)}, body);
  expectClose(three[0], floats({7}, {1, 2, 3, -2, -3, 2, 3}));
  expectClose(three[1], floats({3, 2}, {0, 0, 2, 3, 4, 6}));
  const Tensors none = run({x, count(0)}, body);
  expectClose(none[0], floats({1}, {1}));
  expectClose(none[1], floats({0, 2}, {}));
}

TEST_CASE("bodies cannot nest deep enough to overflow the stack", "[control]") {
  const GraphBody endless = [&](Builder& b, const Values& in) {
    return ops::makeIf(in[0], [&] { return endless(b, in); }, [&] { return in; });
  };
  expectError(ErrorCode::LimitExceeded, {"nest more than 64"},
              [&] { buildGraph({{DType::Bool, Dims()}}, endless); });
}

TEST_CASE("an endless loop yields", "[control]") {
  Executor executor = executorOf({{kF32, Dims()}}, [](Builder& b, const Values& in) {
    return ops::makeLoop(b, {}, {}, in, [](const Values& p) -> Values { return {p[1], p[2]}; });
  });
  const std::vector<Datum> inputs{floats({}, {1})};
  executor.start(inputs);
  TimeSlice expired(0);
  CHECK(executor.resume(expired) == Status::Yield);
}

TEST_CASE("a scan follows its axes and directions, and keeps symbolic sizes", "[control]") {
  const GraphBody body = [](Builder&, const Values& in) {
    return ops::makeScan({in[1]}, {in[0]},
                         [](const Values& p) -> Values { return {p[0] + p[1], p[0] + p[1]}; },
                         {{"scan_input_axes", Ints{1}},
                          {"scan_input_directions", Ints{1}},
                          {"scan_output_axes", Ints{-1}},
                          {"scan_output_directions", Ints{1}}});
  };
  const Tensors sums = run({floats({2, 3}, {1, 2, 3, 10, 20, 30}), floats({2}, {0, 0})}, body);
  expectClose(sums[0], floats({2}, {6, 60}));
  expectClose(sums[1], floats({2, 3}, {6, 5, 3, 60, 50, 30}));

  const Dim rows = Dim::symbol("rows");
  const Graph graph =
      buildGraph({{kF32, Dims{rows, Dim::symbol("steps")}}, {kF32, Dims{rows}}}, body);
  CHECK(text(graph.value(graph.outputs()[1].value).type) == "float32[rows, steps]");
}

TEST_CASE("strings outlive the sequences and steps that they passed through", "[control]") {
  Tensor words = Tensor::allocate(DType::String, {2});
  words.setString(0, "a string too long for a small buffer");
  words.setString(1, "b");
  const Tensor last = run({words}, [](Builder& b, const Values& in) -> Values {
    const Value item = emit("SequenceAt", {emit("SplitToSequence", in), b.integer(-2)});
    return {concat({item, item}, 0)};
  })[0];
  CHECK(last.shape() == Shape{2});
  CHECK(std::string(last.stringAt(1)) == "a string too long for a small buffer");
}

}  // namespace heddle::test
