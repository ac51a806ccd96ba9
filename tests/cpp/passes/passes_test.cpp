// Each test asserts both what a pass leaves and, through run(), that the numbers stay the same.
#include "passes/passes.h"

#include <cmath>
#include <numbers>

#include "support/harness.h"

namespace heddle::test {
namespace {

using Formula = std::function<Value(Value)>;

Graph graphOf(const Tensor& x, const Formula& formula) {
  const GraphBody body = [&](Builder&, const Values& in) -> Values { return {formula(in[0])}; };
  const Graph graph = buildGraph({ValueType::of(x)}, body);
  expectClose(runGraph(graph, {x}, true)[0], runGraph(graph, {x}, false)[0], 1e-4);
  return graph;
}

Value weights(Value beside, Shape shape, unsigned seed) {
  return beside.builder().constant(randomTensor(std::move(shape), seed, DType::Float32, 0.5, 1.5));
}

Value spelledOutLayerNorm(Value x, int64_t axis, bool keepDims) {
  const Value centred = x - reduce("ReduceMean", x, {axis}, keepDims);
  return centred / sqrt(reduce("ReduceMean", binary("Pow", centred, 2), {axis}, keepDims) + 1e-5);
}

Value spelledOutGelu(Value x) { return x * (emit("Erf", {x / std::numbers::sqrt2}) + 1) * 0.5; }

}  // namespace

TEST_CASE("spelled-out operators are recognised, and near misses are not", "[passes]") {
  struct Row {
    const char* fused;
    Formula formula;
  };
  const std::vector<Row> rows{
      {"Gelu", spelledOutGelu},
      {"Gelu",
       [](Value x) {
         return 0.5 * x * (1 + tanh(0.7978845608 * (x + 0.044715 * binary("Pow", x, 3))));
       }},
      {"Swish", [](Value x) { return sigmoid(x) * x; }},
      {"LayerNormalization",
       [](Value x) {
         return spelledOutLayerNorm(x, -1, true) * weights(x, {4}, 2) + weights(x, {4}, 3);
       }},
      {"RMSNormalization",
       [](Value x) {
         return weights(x, {4}, 2) * (x / sqrt(reduce("ReduceMean", x * x, {1}, true) + 1e-6));
       }},
      {nullptr, [](Value x) { return spelledOutLayerNorm(x, -1, false); }},
      {nullptr, [](Value x) { return spelledOutLayerNorm(x, 0, true); }},
      {nullptr, [](Value x) { return x * (emit("Erf", {x / 1.4}) + 1) * 0.5; }},
      {nullptr,
       [](Value x) {
         return x * (emit("Erf", {x / std::numbers::sqrt2}) + 1) *
                x.builder().constant(floats({1, 1, 1}, {0.5}));
       }},
      {nullptr,
       [](Value x) {
         const Value gate = sigmoid(x);
         return gate * x + gate;
       }},
  };
  for (const Row& row : rows) {
    const Graph graph = graphOf(randomTensor({4, 4}, 1), row.formula);
    CHECK(opsOf(recognizeFusedOps(graph)) == (row.fused != nullptr ? row.fused : opsOf(graph)));
  }
}

TEST_CASE("a layer norm spelled out in float16 is computed in float32", "[passes]") {
  const Tensor x = Tensor::fromDoubles(DType::Float16, {1, 4}, {799, 800, 801, 802});
  const Tensor y = run({x}, [](Builder&, const Values& in) -> Values {
    return {spelledOutLayerNorm(in[0], -1, true)};
  })[0];
  const double unit = 1 / std::sqrt(1.25);
  expectClose(y,
              Tensor::fromDoubles(DType::Float16, {1, 4},
                                  {-1.5 * unit, -0.5 * unit, 0.5 * unit, 1.5 * unit}),
              1e-3);
}

TEST_CASE("lossy casts are not merged away", "[passes]") {
  const Tensor y = run({floats({1}, {-0.2})}, [](Builder&, const Values& in) -> Values {
    return {cast(cast(in[0], DType::Int32), DType::Bool)};
  })[0];
  CHECK(y.intAt(0) == 0);
}

TEST_CASE("constants fold, unless the result is far larger", "[passes]") {
  const Tensor x = randomTensor({3}, 1);
  CHECK(stepsOf(graphOf(x, [](Value v) { return v + exp(weights(v, {3}, 2)) * 2; })) == "Add");
  const Graph large = buildGraph({}, [](Builder& b, const Values&) -> Values {
    return {full(b, {1024, 1024}, DType::Float32, 1)};
  });
  CHECK(stepsOf(large) == "Expand");
}

TEST_CASE("equal nodes merge, and random ones do not", "[passes]") {
  const Tensor x = randomTensor({3}, 1);
  CHECK(opsOf(mergeDuplicates(graphOf(x, [](Value v) { return (v + 2) * (v + 2); }))) == "Add Mul");
  const auto leaky = [](Value v, double alpha) {
    return emit("LeakyRelu", {v}, {{"alpha", alpha}});
  };
  CHECK(opsOf(mergeDuplicates(graphOf(x, [&](Value v) {
          return leaky(v, 0.1) - leaky(v, 0.100000001);
        }))) == "LeakyRelu LeakyRelu Sub");
  const Graph noise = buildGraph({ValueType::of(x)}, [](Builder&, const Values& in) -> Values {
    return {emit("RandomUniformLike", in) - emit("RandomUniformLike", in)};
  });
  CHECK(opsOf(mergeDuplicates(noise)) == opsOf(noise));
}

TEST_CASE("nodes that change nothing are dropped", "[passes]") {
  const Tensor x = randomTensor({2, 3, 4}, 1);
  const auto simplified = [&](const Formula& formula) {
    return opsOf(simplify(graphOf(x, formula)));
  };
  CHECK(simplified([](Value v) {
          return exp(transpose(transpose(v * 1, {1, 2, 0}), {2, 0, 1}));
        }) == "Exp");
  CHECK(simplified([](Value v) { return reshape(unsqueeze(reshape(v, {6, 4}), {0}), {24}); }) ==
        "Reshape");
  CHECK(simplified([](Value v) { return exp(binary("Pow", v, 1)); }) == "Exp");
  CHECK(simplified([](Value v) { return slice(v, 1, 0, 99); }).empty());
  CHECK(simplified([](Value v) { return slice(v, 1, -1, -99, -1); }) == "Slice");
}

TEST_CASE("transposes sink until they cancel", "[passes]") {
  const Tensor x = randomTensor({2, 3, 4, 5}, 1);
  const auto sunk = [&](const Formula& middle) {
    const Graph graph = graphOf(x, [&](Value v) { return middle(transpose(v, {0, 3, 1, 2})); });
    const Graph result = sinkTransposes(graph);
    expectClose(runGraph(result, {x}, false)[0], runGraph(graph, {x}, false)[0]);
    return stepsOf(result);
  };
  const auto back = [](Value v) { return transpose(v, {0, 2, 3, 1}); };
  CHECK(sunk([&](Value v) { return back(exp(v) * weights(v, {5, 1, 1}, 2)); }) ==
        "FusedElementwise");
  CHECK(sunk([&](Value v) { return back(concat({v, exp(v)}, 1)); }) == "Exp Concat");
  CHECK(sunk([&](Value v) { return back(slice(v, 1, 1, 3)); }) == "Slice");
  CHECK(sunk([&](Value v) {
          return back(emit("Pad", {v, v.builder().ints({0, 0, 1, 2, 0, 1, 0, 3})}));
        }) == "Pad");
  CHECK(sunk([&](Value v) { return reduce("ReduceMax", v, {2, 3}, false); }) == "ReduceMax");
}

TEST_CASE("a row is picked before the layers that nothing else reads", "[passes]") {
  const Tensor x = randomTensor({2, 5, 4}, 1);
  const auto picked = [&](const Formula& formula) {
    const Graph graph = graphOf(x, formula);
    const Graph result = pickRowsEarly(graph);
    expectClose(runGraph(result, {x}, false)[0], runGraph(graph, {x}, false)[0]);
    return opsOf(result);
  };
  const auto dense = [](Value v) { return emit("MatMul", {v, weights(v, {4, 4}, 2)}); };
  const auto norm = [](Value v, int64_t axis) {
    return emit("LayerNormalization", {v, weights(v, {4}, 3)}, Attributes().set("axis", axis));
  };
  const auto row = [](Value v, int64_t axis = 1) {
    return gather(v, v.builder().ints({-2}), axis);
  };

  CHECK(picked([&](Value v) { return row(norm(v + dense(exp(v)), -1)); }) ==
        "Gather Exp MatMul Add LayerNormalization");
  CHECK(picked([&](Value v) {
          const Value first = v.builder().constant(Tensor::zeros(DType::Int64, {}));
          return gather(dense(v) * weights(v, {2, 1, 4}, 4), first, 1);
        }) == "Gather MatMul Mul Squeeze");
  // Another reader needs all rows of the Exp.
  CHECK(picked([&](Value v) {
          const Value shared = exp(v);
          return row(dense(shared)) + shared;
        }) == "Exp Gather MatMul Add");
  // These mix the rows, or pick something else.
  CHECK(picked([&](Value v) { return row(norm(dense(v), 1)); }) ==
        "MatMul LayerNormalization Gather");
  CHECK(picked([&](Value v) { return row(emit("MatMul", {weights(v, {5, 5}, 2), v})); }) ==
        "MatMul Gather");
  CHECK(picked([&](Value v) { return row(dense(v), 2); }) == "MatMul Gather");
}

TEST_CASE("a batch norm folds into the convolution before it", "[passes]") {
  const Tensor x = randomTensor({1, 3, 4, 4}, 1);
  const auto conv = [](Value v) { return emit("Conv", {v, weights(v, {4, 3, 1, 1}, 2)}); };
  const Graph normalized = graphOf(x, [&](Value v) {
    return emit("BatchNormalization", {conv(v), weights(v, {4}, 3), weights(v, {4}, 4),
                                       weights(v, {4}, 5), weights(v, {4}, 6)});
  });
  CHECK(stepsOf(normalized) == stepsOf(graphOf(x, conv)));
  // As many factors as channels, but along the last axis.
  const Graph columns = graphOf(x, [&](Value v) { return conv(v) * weights(v, {4}, 3); });
  CHECK(opsOf(foldAffineIntoWeights(columns)) == "Conv Mul");
}

}  // namespace heddle::test
