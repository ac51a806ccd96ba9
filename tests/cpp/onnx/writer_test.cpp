#include "onnx/writer.h"

#include "onnx/model.h"
#include "onnx/protos.h"
#include "ops/control/control_flow.h"

namespace heddle::test {
namespace {

std::string written(const Graph& graph) {
  StringSink sink;
  onnx::writeModel(graph, sink);
  CHECK(sink.reserved == sink.bytes.size());
  return sink.bytes;
}

onnx::Model parsed(const Graph& graph) {
  return onnx::startParsing(sourceOf(written(graph)))->complete();
}

TEST_CASE("Outputs may be inputs, constants or repeated", "[onnx]") {
  Builder builder(builtinOps());
  const Value x = builder.input("x", {DType::Float32, Dims{builder.dimension("batch")}});
  const Value half = builder.scalar(DType::Float32, 0.5);
  builder.setNodeName("halve");
  const Value halved = x * half;
  builder.setName(halved, "value");
  const Value y = -(-halved);
  const Graph graph = load(written(builder.build(
      {{"x", x.id()}, {"copy", x.id()}, {"half", half.id()}, {"y", y.id()}, {"again", y.id()}})));

  CHECK(text(graph.value(graph.inputs()[0]).type) == "float32[batch]");
  CHECK(graph.producer(graph.find("value"))->name == "halve");
  Names names;
  for (const GraphOutput& output : graph.outputs()) names.push_back(output.name);
  CHECK(names == Names{"x", "copy", "half", "y", "again"});
  const Tensor four = floats({1}, {4});
  const Tensor two = floats({1}, {2});
  CHECK(runGraph(graph, {four}) == Tensors{four, four, floats({}, {0.5}), two, two});
}

TEST_CASE("Captures become outer names, and a shared weight is written once", "[onnx]") {
  const Tensor weight = randomTensor({100}, 1);
  const Graph graph = buildGraph(
      {{DType::Bool, Dims{}}, ValueType::of(weight)}, [&](Builder& builder, const Values& inputs) {
        const auto product = [&] { return Values{inputs[1] * builder.constant(weight)}; };
        return ops::makeIf(
            inputs[0], [&] { return ops::makeIf(inputs[0], product, product); },
            [&] { return Values{inputs[1]}; });
      });
  const onnx::Model model = parsed(graph);
  CHECK(model.graph.initializers.size() == 1);
  CHECK(model.graph.nodes.at(0).inputs.size() == 1);
  for (const double condition : {0, 1}) {
    const Tensors feeds{Tensor::scalar(DType::Bool, condition), randomTensor({100}, 2)};
    CHECK(runGraph(load(written(graph)), feeds) == runGraph(graph, feeds));
  }
}

TEST_CASE("A model has the oldest opset that serves, and no default attributes", "[onnx]") {
  const auto modelWith = [](DType dtype, const char* op, const Attributes& attributes) {
    return parsed(buildGraph({{dtype, Dims{2}}}, [&](Builder& builder, const Values& inputs) {
      return Values{builder.op(op, inputs, attributes)};
    }));
  };
  const onnx::Model plain = modelWith(DType::Float32, "LeakyRelu", {{"alpha", 0.01F}});
  CHECK(plain.opset == 21);
  CHECK(plain.graph.nodes.at(0).attributes.empty());
  CHECK(modelWith(DType::BFloat16, "Relu", {}).opset == 21);
  CHECK(modelWith(DType::BFloat16, "Sin", {}).opset == 22);
  CHECK(modelWith(DType::Float32, "Swish", {}).opset == 24);
  CHECK(modelWith(DType::Float32, "Cast", {{"to", DType::Int4}}).opset == 21);
  CHECK(modelWith(DType::Float32, "Cast", {{"to", DType::Int4}, {"round_mode", "down"}}).opset ==
        24);
  CHECK(modelWith(DType::Float32, "Cast", {{"to", DType::Int2}}).opset == 25);
}

TEST_CASE("Operators outside the standard are expanded or refused", "[onnx]") {
  const auto graphOf = [](OpDef definition) {
    const OpRef op = makeOp(std::move(definition));
    return buildGraph({{DType::Float32, Dims{2}}}, [&](Builder& builder, const Values& inputs) {
      return builder.add(op, inputs, {});
    });
  };
  const Graph composite =
      graphOf({.name = "com.example.Twice",
               .signature = "x:F -> y:F",
               .expand = [](Expansion& call) -> Values { return {call[0] + call[0]}; }});
  CHECK(opsOf(load(written(composite))) == "Add");
  const Graph opaque = graphOf(
      {.name = "Relu", .signature = "x:F -> y:F", .traits = kCustom, .shape = [](ShapeCall& call) {
         call.setShape(call.shape());
       }});
  expectError(ErrorCode::Unsupported, {"Relu", "standard"}, [&] { written(opaque); });
}

TEST_CASE("A node whose error awaits the run is checked before it is expanded", "[onnx]") {
  // The expansion indexes the axes of images, which this operand lacks.
  const Graph graph =
      buildGraph({{DType::Float32, Dims{2}}}, [](Builder& builder, const Values& x) {
        builder.deferShapeErrors(true);
        return Values{builder.op("heddle.ConvWeightGradient", {x[0], x[0], builder.ints({1})})};
      });
  expectError(ErrorCode::ShapeMismatch, {"ConvWeightGradient", "rank"}, [&] { written(graph); });
}

}  // namespace
}  // namespace heddle::test
