#include <algorithm>

#include "onnx/protos.h"

namespace heddle::test {
namespace {

using enum ErrorCode;

Message inputX() { return valueProto("x", DType::Float32, {2}); }

Tensor runOnX(const std::string& model) {
  return runGraph(load(model), {floats({2}, {-1, 2})}).at(0);
}

Tensor firstOutput(const Graph& graph) { return graph.value(graph.outputs().at(0).value).constant; }

std::string modelOfWeight(const Message& tensor) {
  return modelOf(graphProto({}, {}, {"w"}, {tensor}));
}

Message external(const std::vector<Names>& entries) {
  Message tensor = tensorHead("w", DType::Uint8, {3}).integer(14, 1);
  for (const Names& entry : entries)
    tensor.message(13, Message().string(1, entry[0]).string(2, entry[1]));
  return tensor;
}

Message function(const std::string& name, const Messages& nodes, int64_t opset = 21) {
  Message proto = Message().string(1, name).string(10, "local").string(4, "a").string(5, "b");
  return addAll(proto.message(9, Message().integer(2, opset)), 7, nodes);
}

Message callOf(const std::string& name, const std::string& input, const std::string& output,
               const Attributes& attributes = {}) {
  return nodeProto(name, {input}, {output}, attributes).string(7, "local");
}

TEST_CASE("Typed fields hold every dtype, packed or not", "[onnx]") {
  const auto head = [](DType dtype) { return tensorHead("w", dtype, {3}); };
  const auto of = [](DType dtype, const std::vector<double>& values) {
    return Tensor::fromDoubles(dtype, {3}, values);
  };
  const std::vector<std::pair<Message, Tensor>> cases{
      {head(DType::Float32).real(4, 1).real(4, 2).real(4, 3), floats({3}, {1, 2, 3})},
      {head(DType::Float32).elements(4, floats({2}, {1, 2})).real(4, 3), floats({3}, {1, 2, 3})},
      {head(DType::Float64).elements(10, of(DType::Float64, {0.1, 2, 3})),
       of(DType::Float64, {0.1, 2, 3})},
      {head(DType::Int64).integer(7, INT64_MIN).string(7, "\x01\xac\x02"),
       ints({INT64_MIN, 1, 300})},
      {head(DType::Int8).integer(5, -128).integer(5, -1).integer(5, 7),
       of(DType::Int8, {-128, -1, 7})},
      {head(DType::Uint32).integer(11, 4e9).string(11, "\x01\x02"), of(DType::Uint32, {4e9, 1, 2})},
      {head(DType::Float16).integer(5, 0x3c00).integer(5, 0xc000).integer(5, 0),
       of(DType::Float16, {1, -2, 0})},
      {head(DType::Int4).integer(5, 0xf1).integer(5, 0x07), of(DType::Int4, {1, -1, 7})},
      {head(DType::Uint2).integer(5, 0b11'10'01), of(DType::Uint2, {1, 2, 3})},
      {head(DType::Bool).string(9, std::string("\x00\x01\xff", 3)), of(DType::Bool, {0, 1, 1})},
  };
  for (const auto& [proto, expected] : cases) {
    INFO(text(expected));
    CHECK(firstOutput(load(modelOfWeight(proto))) == expected);
  }
  const Message strings = tensorHead("w", DType::String, {2}).string(6, "").string(6, "warp");
  CHECK(firstOutput(load(modelOfWeight(strings))).stringAt(1) == "warp");
}

TEST_CASE("A tensor must hold what its shape says", "[onnx]") {
  const auto head = [](const Shape& shape) { return tensorHead("w", DType::Float32, shape); };
  for (const Message& proto :
       Messages{head({2}).real(4, 1), head({1}).real(4, 1).real(4, 2),
                head({1}).string(4, "12345678"), head({2}).string(9, "1234"), head({-1}),
                head({100'000'000}), tensorHead("w", DType::String, {1}).string(9, "12345678")}) {
    expectError(InvalidModel, {"\"w\""}, [&] { load(modelOfWeight(proto)); });
  }
}

TEST_CASE("Sparse initializers become dense", "[onnx]") {
  const auto dense = [](const Tensor& indices) {
    Message sparse = Message().message(1, tensorProto("w", floats({2}, {5, 6})));
    sparse.message(2, tensorProto("", indices)).integer(3, 2).integer(3, 3);
    return firstOutput(load(modelOf(graphProto({}, {}, {"w"}).message(15, sparse))));
  };
  const Tensor expected = floats({2, 3}, {0, 5, 0, 0, 0, 6});
  CHECK(dense(ints({1, 5})) == expected);
  CHECK(dense(ints({0, 1, 1, 2}).reshaped({2, 2})) == expected);
  expectError(InvalidModel, {"index 6"}, [&] { dense(ints({1, 6})); });
  expectError(InvalidModel, {"index 3"}, [&] { dense(ints({0, 3, 0, 0}).reshaped({2, 2})); });
  expectError(InvalidModel, {"indices"}, [&] { dense(ints({1})); });
}

TEST_CASE("Constant nodes of every form become constants", "[onnx]") {
  const auto constant = [](const Attributes& attributes) {
    const Graph graph =
        load(modelOf(graphProto({}, {nodeProto("Constant", {}, {"c"}, attributes)}, {"c"})));
    CHECK(graph.nodes().empty());
    return firstOutput(graph);
  };
  CHECK(constant({{"value", ints({1, 2})}}) == ints({1, 2}));
  CHECK(constant({{"value_float", 1.5}}) == floats({}, {1.5}));
  CHECK(constant({{"value_floats", std::vector{1.0, 2.0}}}) == floats({2}, {1, 2}));
  CHECK(constant({{"value_int", INT64_MAX}}) == ints({INT64_MAX}).reshaped({}));
  CHECK(constant({{"value_ints", Ints{3, 4}}}) == ints({3, 4}));
  CHECK(constant({{"value_string", "weft"}}).stringAt(0) == "weft");
  CHECK(constant({{"value_strings", Names{"a", "b"}}}).stringAt(1) == "b");
  expectError(InvalidModel, {"Constant", "one attribute"}, [&] { constant({}); });
}

TEST_CASE("External data is named first and read afterwards", "[onnx]") {
  const std::string model =
      modelOfWeight(external({{"location", "./data/w.bin"}, {"offset", "2"}}));
  const onnx::MemorySource source = sourceOf(model);
  const onnx::ModelReader reader(source);
  CHECK(reader.externalFiles() == Names{"data/w.bin"});

  const auto readWith = [&](const std::string& bytes) {
    const onnx::MemorySource file = sourceOf(bytes);
    return firstOutput(reader.read(builtinOps(), {.externalData = {{"data/w.bin", &file}}}));
  };
  CHECK(readWith("\x01\x02\x03\x04\x05\x06").toInts() == Ints{3, 4, 5});
  expectError(InvalidModel, {"data/w.bin", "has 4 bytes"}, [&] { readWith("1234"); });
  expectError(LoadFailed, {"data/w.bin"}, [&] { reader.read(builtinOps()); });

  for (const char* location : {"../w.bin", "a/../../w.bin", "/w.bin", "..\\w.bin", "C:w.bin", ""}) {
    expectError(InvalidModel, {"model's folder"},
                [&] { load(modelOfWeight(external({{"location", location}}))); });
  }
  expectError(InvalidModel, {"-1"},
              [] { load(modelOfWeight(external({{"location", "w"}, {"offset", "-1"}}))); });
}

TEST_CASE("Weights are read once, straight into their tensors", "[onnx]") {
  struct Watched final : onnx::ByteSource {
    uint64_t size() const override { return bytes.size(); }
    void read(uint64_t offset, std::span<std::byte> destination) const override {
      sourceOf(bytes).read(offset, destination);
      if (destination.size() > 100'000) largeReads.push_back(destination.data());
    }
    std::string bytes;
    mutable std::vector<std::byte*> largeReads;
  };
  const Tensor weight = randomTensor({100'000}, 1);
  for (const onnx::Tag field : {9, 4}) {
    Watched source;
    source.bytes =
        modelOfWeight(tensorHead("w", DType::Float32, weight.shape()).elements(field, weight));
    const onnx::ModelReader reader(source);
    CHECK(source.largeReads.empty());
    const Tensor loaded = firstOutput(reader.read(builtinOps()));
    CHECK(loaded == weight);
    CHECK(source.largeReads == std::vector{loaded.data()});
  }
}

TEST_CASE("An untidy model loads and runs", "[onnx]") {
  Message graph = graphProto({inputX(), valueProto("top", DType::Float32, {})},
                             {nodeProto("Neg", {"clipped"}, {"y"}).string(3, "last"),
                              nodeProto("Clip", {"kept", "", "top"}, {"clipped"}),
                              nodeProto("Dropout", {"x", ""}, {"kept", ""})},
                             {}, {tensorProto("top", floats({}, {1}))});
  graph.message(12, valueProto("y", DType::Float32, {7, 7}));
  graph.message(13, valueProto("clipped", DType::Int64, {9}));
  const Graph loaded = load(modelOf(graph));
  CHECK(opsOf(loaded) == "Dropout Clip Neg");
  CHECK(loaded.nodes().back().name == "last");
  CHECK(loaded.find("clipped") != kNoValue);
  CHECK(text(loaded.describedType(loaded.outputs()[0])) == "float32[2]");
  expectClose(runOnX(modelOf(graph)), floats({2}, {1, -1}));
}

TEST_CASE("A long chain in reverse order needs no deep stack", "[onnx]") {
  constexpr size_t kLength = 20'000;
  Messages nodes;
  for (size_t i = kLength; i > 0; --i)
    nodes.push_back(nodeProto("Neg", {i == 1 ? "x" : text(i - 1)}, {text(i)}));
  CHECK(load(modelOf(graphProto({inputX()}, nodes, {text(kLength)}))).nodes().size() == kLength);
}

TEST_CASE("Dimensions are named, anonymous or fixed", "[onnx]") {
  const Dims dims{Dim::symbol("batch"), Dim::symbol("batch"), Dim::symbol("?"), Dim::symbol("?"),
                  -1};
  const std::string model = modelOf(graphProto({valueProto("x", DType::Float32, dims)}, {}, {"x"}));
  const Dims shape = load(model).value(0).type.shape.value();
  CHECK((shape[0] != shape[1] && shape[0].asNamed() == shape[1].asNamed()));
  CHECK((shape[0].name() == "batch" && broadcastDim(shape[0], shape[1]).name() == "batch"));
  CHECK((shape[2] != shape[3] && shape[2].name().empty() && !shape[4].isConstant()));
  CHECK(load(model, {.dims = {{"batch", 4}}}).value(0).type.shape.value()[1] == 4);
  const Dims freed = load(model, {.dims = {{"batch", -1}}}).value(0).type.shape.value();
  CHECK((freed[0] != freed[1] && freed[1].name().empty()));
  expectError(InvalidArgument, {"bach", "batch"}, [&] { load(model, {.dims = {{"bach", 4}}}); });
}

TEST_CASE("A broken graph is refused with its cause", "[onnx]") {
  const auto refuse = [](ErrorCode code, const Names& mentions, const Messages& nodes,
                         int64_t opset = 21) {
    expectError(code, mentions,
                [&] { load(modelOf(graphProto({inputX()}, nodes, {"y"}), opset)); });
  };
  refuse(InvalidModel, {"cycle", "ring"},
         {nodeProto("Neg", {"a"}, {"y"}), nodeProto("Neg", {"b"}, {"a"}).string(3, "ring 1"),
          nodeProto("Neg", {"a"}, {"b"}).string(3, "ring 2")});
  refuse(InvalidModel, {"Neg", "\"nowhere\""}, {nodeProto("Neg", {"nowhere"}, {"y"})});
  refuse(InvalidModel, {"\"y\""}, {});
  refuse(InvalidModel, {"second time"},
         {nodeProto("Neg", {"x"}, {"y"}), nodeProto("Abs", {"x"}, {"y"})});
  refuse(InvalidModel, {"Neg", "colour"}, {nodeProto("Neg", {"x"}, {"y"}, {{"colour", 1}})});
  refuse(InvalidModel, {"Softmax", "missing"}, {nodeProto("Softmax", {}, {"y"})}, 11);
  refuse(Unsupported, {"opset 99"}, {nodeProto("Neg", {"x"}, {"y"})}, 99);
}

TEST_CASE("Every unsupported operator is listed at once", "[onnx]") {
  const Message branch = graphProto({}, {nodeProto("InBranch", {}, {"z"})}, {"z"});
  const Messages nodes{nodeProto("First", {"x"}, {"a"}).string(7, "com.example"),
                       callOf("F", "a", "b"),
                       withGraph(nodeProto("If", {"b"}, {"y"}), "then_branch", branch)};
  const Messages functions{function("F", {nodeProto("InFunction", {"a"}, {"b"})}),
                           function("Unused", {nodeProto("Harmless", {"a"}, {"b"})})};
  expectError(Unsupported, {"InBranch, InFunction, com.example.First"},
              [&] { load(modelOf(graphProto({inputX()}, nodes, {"y"}), 21, functions)); });
}

TEST_CASE("Functions of the model are inlined", "[onnx]") {
  const auto call = [](const Message& node, const Messages& functions) {
    return runOnX(modelOf(graphProto({inputX()}, {node}, {"y"}), 21, functions));
  };
  const auto reference = [](const char* name, const char* to) {
    return Message().string(1, name).string(21, to);
  };
  Message leaky = function(
      "Leaky", {nodeProto("LeakyRelu", {"a"}, {"b"}).message(5, reference("alpha", "slope"))});

  SECTION("with attributes that are given, passed on, defaulted or absent") {
    expectClose(call(callOf("Leaky", "x", "y", {{"slope", 3.0}}), {leaky}), floats({2}, {-3, 2}));
    expectClose(call(callOf("Leaky", "x", "y"), {leaky}), floats({2}, {-0.01, 2}));
    leaky.message(11, attributeProto("slope", 0.5));
    const Message outer = function(
        "Outer",
        {callOf("Leaky", "a", "t").message(5, reference("slope", "s")), callOf("Leaky", "t", "b")});
    expectClose(call(callOf("Outer", "x", "y", {{"s", 8.0}}), {leaky, outer}),
                floats({2}, {-4, 2}));
  }
  SECTION("by overload, at their own opset") {
    const Message clip =
        function("Leaky", {nodeProto("Clip", {"a"}, {"b"}, {{"max", 1.0}})}, 6).string(13, "clip");
    expectClose(call(callOf("Leaky", "x", "y").string(8, "clip"), {clip, leaky}),
                floats({2}, {-1, 1}));
  }
  SECTION("but not without end") {
    expectError(LimitExceeded, {"nest"},
                [&] { call(callOf("F", "x", "y"), {function("F", {callOf("F", "a", "b")})}); });
  }
}

TEST_CASE("A subgraph reads outer values, and its own names hide them", "[onnx]") {
  // The body's `x` is the carried value. `step` comes from a node that stands after the Loop.
  const Message body = graphProto({untyped("i"), untyped("go"), untyped("x")},
                                  {nodeProto("Add", {"x", "step"}, {"y"})}, {"go", "y"});
  const Messages nodes{withGraph(nodeProto("Loop", {"count", "", "start"}, {"y"}), "body", body),
                       nodeProto("Neg", {"x"}, {"step"})};
  const Messages initializers{tensorProto("count", ints({3}).reshaped({})),
                              tensorProto("start", floats({2}, {10, 20}))};
  const std::string model = modelOf(graphProto({inputX()}, nodes, {"y"}, initializers));
  expectClose(runOnX(model), floats({2}, {13, 14}));
  CHECK(load(model).value(load(model).outputs()[0].value).name == "y");
}

TEST_CASE("A body that gives nothing is refused", "[onnx]") {
  const auto refuse = [](const Message& node) {
    const Messages nodes{nodeProto("SequenceConstruct", {"x"}, {"items"}), node};
    const Messages initializers{tensorProto("go", Tensor::scalar(DType::Bool, 1))};
    expectError(InvalidModel, {"node \"y\"", "a body must give a value"},
                [&] { load(modelOf(graphProto({inputX()}, nodes, {"y"}, initializers))); });
  };
  const auto taking = [](const Messages& inputs) { return graphProto(inputs, {}, {}); };
  refuse(withGraph(nodeProto("Loop", {"", "go"}, {"y"}), "body",
                   taking({untyped("i"), untyped("more")})));
  refuse(withGraph(nodeProto("Scan", {"x"}, {"y"}, {{"num_scan_inputs", 1}}), "body",
                   taking({untyped("item")})));
  refuse(withGraph(nodeProto("SequenceMap", {"items"}, {"y"}), "body", taking({untyped("item")})));
  refuse(withGraph(withGraph(nodeProto("If", {"go"}, {"y"}), "then_branch", taking({})),
                   "else_branch", taking({})));
}

TEST_CASE("An axis that no rank has is refused where the rank is unknown", "[onnx]") {
  const Message body = graphProto({untyped("item")}, {}, {"item"});
  for (const int64_t axis : {INT64_MAX, INT64_MIN}) {
    const Attributes attributes{{"num_scan_inputs", 1}, {"scan_input_axes", Ints{axis}}};
    const Messages nodes{
        nodeProto("Optional", {"x"}, {"maybe"}),
        nodeProto("OptionalGetElement", {"maybe"}, {"unranked"}),
        withGraph(nodeProto("Scan", {"unranked"}, {"y"}, attributes), "body", body)};
    expectError(InvalidModel, {"Scan", text("axis ", axis)},
                [&] { load(modelOf(graphProto({inputX()}, nodes, {"y"}))); });
  }
}

TEST_CASE("A damaged file is an error and never a crash", "[onnx]") {
  const Messages nodes{nodeProto("Add", {"x", "w"}, {"sum"}),
                       nodeProto("Softmax", {"sum"}, {"y"}, {{"axis", 0}})};
  const std::string model = modelOf(
      graphProto({inputX()}, nodes, {"y"}, {tensorHead("w", DType::Float32, {1}).real(4, 1)}), 11);
  for (size_t length = 0; length < model.size(); ++length) {
    expectError(InvalidModel, {}, [&] { load(model.substr(0, length)); });
  }
  for (size_t i = 0; i < model.size(); ++i) {
    for (const int flip : {0x01, 0x02, 0x08, 0x80, 0xff}) {
      std::string damaged = model;
      damaged[i] = static_cast<char>(damaged[i] ^ flip);
      try {
        verify(load(damaged));
      } catch (const Error& error) {
        INFO(error.what());
        CHECK(error.code() != Internal);
      }
    }
  }

  Message nested;
  for (int depth = 0; depth < 200; ++depth)
    nested = graphProto({}, {withGraph(nodeProto("If", {}, {}), "g", nested)}, {});
  expectError(LimitExceeded, {"nest"}, [&] { load(modelOf(nested)); });
}

}  // namespace
}  // namespace heddle::test
