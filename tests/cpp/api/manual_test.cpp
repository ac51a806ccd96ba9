// The examples of docs/cpp.md, which quotes them.

#include <vector>
#include <xtensor/generators/xbuilder.hpp>

#include "api/custom_ops.h"
#include "api/load.h"
#include "api/session.h"
#include "api/threads.h"
#include "api/xtensor.h"
#include "autodiff/gradients.h"
#include "graph/expressions.h"
#include "ops/builtin.h"
#include "support/harness.h"

namespace heddle::test {
namespace {

TEST_CASE("The manual runs a model", "[api][manual]") {
  const std::string path = "tests/fixtures/0.1.0/model.onnx";

  const Threads threads(2);
  Session session = Session::packed(loadOnnx(path));
  const xt::xarray<float> image = xt::ones<float>({1, 1, 4, 4});
  const NamedData results = session.run({{"input", toTensor(image)}});
  const xt::xarray<float> scores = toArray<float>(results.at("output").tensor);

  // From ONNX Runtime.
  expectClose(toTensor(scores), floats({1, 3}, {0.38170829, 0.23986670, 0.37842497}));
}

TEST_CASE("The manual builds a graph and its gradient", "[api][manual]") {
  Builder builder(builtinOps());
  const Value x = builder.input("x", {DType::Float32, Dims{builder.dimension("length")}});
  const Value y = x * x + emit("Relu", {x});
  const std::vector<GraphOutput> outputs{{"y", y.id()}, {"slope", gradients(y, {x})[0].id()}};
  Session session = Session::packed(builder.build(outputs));

  const NamedData results = session.run({{"x", floats({2}, {-1, 3})}});
  expectClose(results.at("y").tensor, floats({2}, {1, 12}));
  expectClose(results.at("slope").tensor, floats({2}, {-2, 7}));
}

TEST_CASE("The manual registers an operator", "[api][manual]") {
  const Tensors results = run({floats({2}, {-1, 3})}, [](Builder& builder, const Values& inputs) {
    const Registration registration = registerOp(
        {.name = "com.example.Cube",
         .signature = "x:F -> y:F",
         .expand = [](Expansion& call) -> Values { return {call[0] * call[0] * call[0]}; }});
    Values cubed = builder.add(findOp("com.example.Cube"), inputs, {});
    unregisterOp(registration);
    return cubed;
  });
  expectClose(results[0], floats({2}, {-1, 27}));
}

}  // namespace
}  // namespace heddle::test
