// Rotary embedding and masks by Where: the steps that they become, and the numbers.
#include "passes/passes.h"
#include "support/harness.h"

namespace heddle::test {
namespace {

/// The steps of `body`, which has to give the same numbers with and without the optimiser.
std::string checkedSteps(const Tensors& inputs, const GraphBody& body) {
  std::vector<ValueType> types;
  for (const Tensor& input : inputs) types.push_back(ValueType::of(input));
  const Graph graph = buildGraph(types, body);
  expectClose(runGraph(graph, inputs, true)[0], runGraph(graph, inputs, false)[0]);
  return stepsOf(graph);
}

bool hasStep(const std::string& steps, const char* op) {
  return steps.find(op) != std::string::npos;
}

/// As transformers writes it, for heads of 8 columns.
Value rotatedByHalves(Value x, Value cosines, Value sines) {
  return x * cosines + concat({-slice(x, 3, 4, 8), slice(x, 3, 0, 4)}, 3) * sines;
}

Value rotatedByAngles(Value x, Value angles) {
  return rotatedByHalves(x, emit("Cos", {angles}), emit("Sin", {angles}));
}

}  // namespace

TEST_CASE("rotary embedding is fused if both columns of a pair have one angle", "[passes]") {
  struct Row {
    bool fuses;
    std::function<Value(Value)> angles;
  };
  const auto twice = [](Value half) { return concat({half, half}, -1); };
  const auto table = [](Value beside, double last) {
    return beside.builder().constant(
        floats({2, 8}, {1, 2, 3, 4, 1, 2, 3, 4, 5, 6, 7, 8, 5, 6, 7, last}));
  };
  const auto rows = [](Value half) {
    return cast(greater(reduce("ReduceMax", half, {1}, false), 0.7), DType::Int64);
  };
  const std::vector<Row> cases{
      {true, twice},
      {true, [&](Value half) { return unsqueeze(twice(half) * 3, {0}); }},
      {true, [&](Value half) { return gather(table(half, 8), rows(half), 0); }},
      {false, [&](Value half) { return gather(table(half, 9), rows(half), 0); }},
      {false, [](Value half) { return concat({half, -half}, -1); }},
      {false, [](Value half) { return reshape(concat({half, half}, 0), {3, 8}); }},
      {false,
       [&](Value half) { return twice(half) * cast(iota(half.builder(), 8), DType::Float32); }},
      {false,
       [&](Value half) {
         return gather(twice(half), half.builder().ints({0, 1, 2, 3, 5, 4, 6, 7}), 1);
       }},
  };
  for (const Row& row : cases) {
    const std::string steps = checkedSteps({randomTensor({2, 2, 3, 8}, 1), randomTensor({3, 4}, 2)},
                                           [&](Builder&, const Values& in) -> Values {
                                             return {rotatedByAngles(in[0], row.angles(in[1]))};
                                           });
    CHECK(hasStep(steps, "RotaryEmbedding") == row.fuses);
  }
}

TEST_CASE("attention absorbs the Transposes before a rotary embedding", "[passes]") {
  const std::string steps =
      checkedSteps({randomTensor({2, 3, 16}, 1), randomTensor({3, 4}, 2)},
                   [](Builder&, const Values& in) -> Values {
                     const Value heads = transpose(reshape(in[0], {2, 3, 2, 8}), {0, 2, 1, 3});
                     const Value rotated = rotatedByAngles(heads, concat({in[1], in[1]}, 1));
                     const Value scores = matmul(rotated, transpose(rotated, {0, 1, 3, 2}));
                     return {matmul(emit("Softmax", {scores}), heads)};
                   });
  CHECK(hasStep(steps, "RotaryEmbedding"));
  CHECK(!hasStep(steps, "Transpose"));
}

TEST_CASE("a mask by Where hides a score that is not finite, and may hide a row", "[passes]") {
  // The first query sees the first two keys, the second sees none, and the others only the first.
  for (const int64_t queries : {3, 21}) {
    std::vector<double> shown(static_cast<size_t>(queries) * 5);
    for (size_t at = 0; at < shown.size(); at += 5) shown[at] = at == 5 ? 0 : 1;
    shown[1] = 1;
    const Tensors inputs{
        randomTensor({1, 1, queries, 1}, 1), floats({1, 1, 1, 5}, {1, 2, kNaN, kInfinity, -3e38}),
        randomTensor({1, 1, 5, 4}, 2), Tensor::fromDoubles(DType::Bool, {queries, 5}, shown),
        randomTensor({5}, 3)};
    for (const double fill : {-kInfinity, -3e38, -1e4, -1.0, 0.0}) {
      for (const bool adds : {false, true}) {
        const std::string steps = checkedSteps(inputs, [&](Builder&, const Values& in) -> Values {
          const Value scores = where(in[3], matmul(in[0], in[1]), fill);
          return {matmul(emit("Softmax", {adds ? scores + in[4] : scores}), in[2])};
        });
        CHECK(hasStep(steps, "FusedAttention") == (fill < (adds ? -1e30 : 0)));
      }
    }
  }
}

}  // namespace heddle::test
