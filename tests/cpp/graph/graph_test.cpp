// Elements, symbolic dimensions, and what the builder infers and refuses.
#include <cmath>
#include <limits>
#include <map>
#include <random>

#include "base/element.h"
#include "graph/signature.h"
#include "support/harness.h"

namespace heddle::test {
namespace {

constexpr DType kF32 = DType::Float32;

/// An expression, and the number that plain arithmetic gives for it.
struct Sample {
  Dim dim;
  int64_t value;
};

Sample randomExpression(std::mt19937& random, const std::vector<Sample>& symbols, int depth) {
  if (depth == 0) {
    const int64_t constant = static_cast<int64_t>(random() % 15) - 5;
    return random() % 3 == 0 ? Sample{constant, constant} : symbols[random() % symbols.size()];
  }
  const Sample a = randomExpression(random, symbols, depth - 1);
  const Sample b = randomExpression(random, symbols, static_cast<int>(random() % depth));
  switch (random() % 7) {
    case 0: return {a.dim + b.dim, a.value + b.value};
    case 1: return {a.dim - b.dim, a.value - b.value};
    case 2: return {a.dim * b.dim, a.value * b.value};
    case 3: return {minimum(a.dim, b.dim), std::min(a.value, b.value)};
    case 4: return {maximum(a.dim, b.dim), std::max(a.value, b.value)};
    default: break;
  }
  if (b.value <= 0) return a;
  const double quotient = static_cast<double>(a.value) / static_cast<double>(b.value);
  return {floorDiv(a.dim, b.dim), static_cast<int64_t>(std::floor(quotient))};
}

}  // namespace

TEST_CASE("narrow floats have the values of their specifications", "[base]") {
  struct Row {
    DType dtype;
    uint32_t bits;
    double value;
  };
  for (const Row row : std::vector<Row>{{DType::Float16, 0x3C00, 1},
                                        {DType::Float16, 0x7BFF, 65504},
                                        {DType::Float16, 0x0001, 0x1p-24},
                                        {DType::Float16, 0xFC00, -kInfinity},
                                        {DType::BFloat16, 0x4049, 3.140625},
                                        {DType::Float8E4M3FN, 0x7E, 448},
                                        {DType::Float8E4M3FNUZ, 0x7F, 240},
                                        {DType::Float8E5M2, 0x7B, 57344},
                                        {DType::Float8E5M2FNUZ, 0x01, 0x1p-17},
                                        {DType::Float4E2M1, 0xF, -6},
                                        {DType::Float8E8M0, 130, 8}}) {
    INFO(text(row.dtype, " ", row.value));
    CHECK(decodeNarrowFloat(row.dtype, row.bits) == row.value);
    CHECK(encodeNarrowFloat(row.dtype, row.value, false) == row.bits);
  }
  CHECK(encodeNarrowFloat(DType::Float16, 2049, false) == 0x6800);  // A tie goes to even.
  CHECK(encodeNarrowFloat(DType::Float16, 65520, false) == 0x7C00);
  CHECK(encodeNarrowFloat(DType::Float8E4M3FN, 1000, true) == 0x7E);
}

TEST_CASE("simplified dimensions evaluate as plain arithmetic does", "[dim]") {
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    std::vector<Sample> symbols;
    std::map<SymbolId, int64_t> values;
    for (const char* name : {"a", "b", "c"}) {
      symbols.push_back({Dim::symbol(name), static_cast<int64_t>(random() % 13)});
      values[symbols.back().dim.asSymbol().value()] = symbols.back().value;
    }
    const auto [dim, value] = randomExpression(random, symbols, 3);
    INFO(text(dim, " at ", Ints{symbols[0].value, symbols[1].value, symbols[2].value}));
    REQUIRE(dim.evaluate([&](SymbolId id) { return values.at(id); }) == value);
    REQUIRE(dim.substitute([&](const Dim& s) { return values.at(s.asSymbol().value()); }).value() ==
            value);
    REQUIRE(dim.lowerBound() <= value);
    REQUIRE(dim.upperBound() >= value);
  }
}

TEST_CASE("dimensions reach a normal form", "[dim]") {
  const Dim n = Dim::symbol("n");
  const Dim m = Dim::symbol("m");
  CHECK(text((n + 1) * (n - 1)) == "n*n - 1");
  CHECK(text(floorDiv(n * m * 384, m * 12)) == "32*n");
  CHECK(text(floorDiv((n + m) * 6, n + m)) == "6");
  CHECK(text(floorDiv(floorDiv(n + 1, 2) + 1, 2)) == "div(n + 3, 4)");
  CHECK(text(minimum(n, std::numeric_limits<int64_t>::max())) == "n");
  CHECK(text(maximum(n + m, n)) == "n + m");
  CHECK(text(broadcastDim(n, minimum(n, 512))) == "n");
  CHECK(text(broadcastDim(broadcastDim(n, m), m)) == "broadcast(n, m)");
}

TEST_CASE("shape arithmetic is seen through, and never runs", "[builder]") {
  const Graph graph = buildGraph({{kF32, Dims{Dim::symbol("batch"), Dim::symbol("length"), 6}}},
                                 [](Builder& b, const Values& in) -> Values {
                                   const Value batch = gather(shapeOf(in[0]), b.integer(0), 0);
                                   return {exp(reshape(in[0], {dimOf(in[0], 1) * 2, batch, -1}))};
                                 });
  CHECK(text(graph.value(graph.outputs()[0].value).type) == "float32[2*length, batch, 3]");
  CHECK(stepsOf(graph) == "Exp");
  CHECK(runGraph(graph, {randomTensor({5, 2, 6}, 1)})[0].shape() == Shape{4, 5, 3});
  CHECK(runGraph(graph, {randomTensor({0, 2, 6}, 1)})[0].shape() == Shape{4, 0, 3});
}

TEST_CASE("the builder names the operator and the operands at fault", "[builder]") {
  Builder b(builtinOps());
  const Value x = b.input("x", {kF32, Dims{2, 3}});
  const Value y = b.input("y", {kF32, Dims{4}});
  const Value index = b.input("index", {DType::Int64, Dims{2, 3}});
  expectError(ErrorCode::ShapeMismatch, {"Add", "[2, 3]", "[4]"}, [&] { x + y; });
  expectError(ErrorCode::InvalidArgument, {"Mul", "float32[2, 3]", "int64[2, 3]"},
              [&] { x* index; });
  expectError(ErrorCode::InvalidArgument, {"Exp", "floating-point"}, [&] { exp(index); });
  expectError(ErrorCode::ShapeMismatch, {"Reshape", "[2, 3]", "[4, -1]"},
              [&] { reshape(x, {4, -1}); });
  expectError(ErrorCode::InvalidArgument, {"Flatten", "axes"},
              [&] { emit("Flatten", {x}, {{"axes", 1}}); });
  expectError(ErrorCode::InvalidArgument, {"Unsqueeze", "axes is missing"},
              [&] { emit("Unsqueeze", {x}); });
  expectError(ErrorCode::Unsupported, {"Frobnicate"}, [&] { emit("Frobnicate", {x}); });
  expectError(ErrorCode::InvalidArgument, {"already", "x"}, [&] { b.input("x", {kF32, Dims{}}); });
  Builder other(builtinOps());
  expectError(ErrorCode::InvalidArgument, {"another builder"}, [&] { other.op("Exp", {x}); });
  CHECK(opsOf(b.graph()).empty());
}

TEST_CASE("a graph can be pruned to some outputs and cut at any value", "[graph]") {
  Builder b(builtinOps());
  const Value x = b.input("x", {kF32, Dims{b.dimension("n")}});
  const Value unused = b.input("unused", {kF32, Dims{}});
  const Value middle = concat({x, x}, 0);
  b.setName(middle, "middle");
  const Graph graph = b.build({{"y", (-middle).id()}, {"z", exp(unused).id()}});
  const std::vector<GraphOutput> y{graph.outputs()[0]};
  CHECK(graph.inputsNeededFor(y) == std::vector{graph.find("x")});

  const Graph cut = graph.extract(std::vector{graph.find("middle")}, y);
  verify(cut);
  CHECK(opsOf(cut) == "Neg");
  expectClose(runGraph(cut, {floats({3}, {1, 2, 3})})[0], floats({3}, {-1, -2, -3}));
  expectError(ErrorCode::MissingInput, {"\"x\"", "float32[n]"}, [&] { graph.extract({}, y); });
}

TEST_CASE("every built-in operator is completely declared", "[graph]") {
  for (const auto& [name, op] : builtinOps().all()) {
    INFO(std::string(name));
    CHECK((op->shape || op->expand));
    CHECK_FALSE(op->parsed().outputs().empty());
    for (const AttributeSpec& attribute : op->parsed().attributes()) {
      INFO(std::string(attribute.name));
      // A mistyped kind would be taken for the only string allowed.
      CHECK((attribute.choices.size() != 1 || attribute.fallback));
    }
  }
}

}  // namespace heddle::test
