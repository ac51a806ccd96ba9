// The pattern language, its driver, and the report of near misses.
#include "passes/core/pattern.h"

#include "cpu/backend.h"
#include "ops/control/control_flow.h"
#include "runtime/compile.h"
#include "support/harness.h"

namespace heddle::test {
namespace {

using pattern::Match;
using pattern::Pattern;
using pattern::Rule;

NearMisses nearMissesOf(const Graph& graph) {
  const auto report = std::make_shared<NearMisses>();
  compile(graph, {.backend = cpuBackend(), .nearMisses = report});
  return *report;
}

std::string linesOf(const NearMisses& report) {
  std::string lines;
  for (const auto& [rule, node, reason] : report)
    lines += text(rule, " at ", node, ": ", reason, "\n");
  return lines;
}

Graph onMatrix(const std::function<Values(Value)>& body) {
  return buildGraph({{DType::Float32, Dims{2, 4}}},
                    [&](Builder&, const Values& in) { return body(in[0]); });
}

/// Gives the next nodes a name, and returns `x` for them to read.
Value named(const char* name, Value x) {
  x.builder().setNodeName(name);
  return x;
}

Values halvesOfRows(Value x) {
  return x.builder().multiOp("Split", {x}, {{"axis", 1}, {"num_outputs", 2}}, 2);
}

/// With the default alpha of 0.2, this is not HardSwish.
Value almostHardSwish(Value x, const char* name) {
  const Value gate = emit("HardSigmoid", {named("gate", x)});
  return named(name, x) * gate;
}

constexpr std::string_view kWrongAlpha = ": alpha is not 1/6, or beta is not 1/2\n";

/// The rules below replace what they match by an Abs, which shows where they applied.
Rule marking(const Pattern& whole, const Pattern& operand) {
  return {"Mark", whole, [=](Match& m) { return abs(m[operand]); }};
}

}  // namespace

TEST_CASE("a pattern tells the results of a node apart", "[passes]") {
  using namespace pattern;
  const Pattern x = any();
  const Pattern split = op("Split", {x});
  const Rule rule = marking(op("Concat", {op("Neg", {result(split, 1)}), result(split, 0)}), x);
  const auto after = [&](const std::function<Values(Value)>& body) {
    return opsOf(applyRules(onMatrix(body), {rule}, nullptr));
  };
  const auto rotated = [](Value first, Value second) {
    return concat({emit("Neg", {second}), first}, 1);
  };

  CHECK(after([&](Value v) -> Values {
          const Values halves = halvesOfRows(v);
          return {rotated(halves[0], halves[1])};
        }) == "Abs");
  CHECK(after([&](Value v) -> Values {
          const Values halves = halvesOfRows(v);
          return {rotated(halves[1], halves[0])};
        }) == "Split Neg Concat");
  CHECK(after([&](Value v) -> Values {
          const Value first = halvesOfRows(v)[0];
          return {rotated(first, halvesOfRows(v)[1])};
        }) == "Split Split Neg Concat");
  CHECK(after([&](Value v) -> Values {
          const Values halves = halvesOfRows(v);
          return {rotated(halves[0], halves[1]), halves[1]};
        }) == "Split Neg Concat");
}

TEST_CASE("a rule replaces one result of a node, and the others stay", "[passes]") {
  using namespace pattern;
  const Pattern x = any();
  const Rule rule{"Slice", result(op("Split", {x}), 1),
                  [=](Match& m) { return slice(m[x], 1, 2, 4); }};
  const Graph graph = applyRules(onMatrix(halvesOfRows), {rule}, nullptr);
  CHECK(opsOf(graph) == "Slice Split");
  const Tensors halves = runGraph(graph, {floats({2, 4}, {0, 1, 2, 3, 4, 5, 6, 7})});
  expectClose(halves[0], floats({2, 2}, {0, 1, 4, 5}));
  expectClose(halves[1], floats({2, 2}, {2, 3, 6, 7}));
}

TEST_CASE("views belong to a match, and only some rules may share them", "[passes]") {
  using namespace pattern;
  const Pattern x = any();
  Rule rule = marking(op("Neg", {viewOf(op("Exp", {x}))}), x);
  const auto after = [&](bool sharesView) {
    const Graph graph = onMatrix([&](Value v) {
      const Value flat = reshape(exp(v), {8});
      const Value y = emit("Neg", {reshape(flat, {2, 4})});
      return sharesView ? Values{y, flat} : Values{y};
    });
    return opsOf(applyRules(graph, {rule}, nullptr));
  };
  CHECK(after(false) == "Abs");
  CHECK(after(true) == "Exp Reshape Reshape Neg");
  rule.allowsSharing = true;
  CHECK(after(true) == "Exp Reshape Abs");
}

TEST_CASE("a pass sees a deferred node only if it asks to", "[passes]") {
  const Graph graph = buildGraph({{DType::Float32}}, [](Builder& b, const Values& in) -> Values {
    return {exp(emit("Reshape", {emit("Transpose", in), b.ints({2, 4})}))};
  });
  const auto seen = [&](Visits visits) {
    std::string ops;
    const auto note = [&](Rewriter&, const Node& node) {
      ops += node.op->name + " ";
      return Values();
    };
    CHECK(opsOf(rewrite(graph, note, visits)) == opsOf(graph));
    return ops;
  };
  CHECK(seen(Visits::InferredNodes) == "Reshape Exp ");
  CHECK(seen(Visits::AllNodes) == "Transpose Reshape Exp ");
  CHECK(producerOf(graph, graph.node(0).output()) == nullptr);
}

TEST_CASE("compiling reports why a rule declined", "[passes]") {
  const Graph graph = onMatrix([](Value v) { return Values{almostHardSwish(v, "product")}; });
  CHECK(linesOf(nearMissesOf(graph)) == text("HardSwish at product", kWrongAlpha));
}

TEST_CASE("compiling reports why the driver refused", "[passes]") {
  const auto swish = [](Builder&, const Values& in) -> Values {
    const Value gate = sigmoid(named("gate", in[0]));
    return {named("product", in[0]) * gate, gate};
  };
  CHECK(linesOf(nearMissesOf(buildGraph({{DType::Float32, Dims{4}}}, swish))) ==
        "Swish at product: its Sigmoid has a result that is also needed elsewhere\n");
  CHECK(linesOf(nearMissesOf(buildGraph({{DType::Float32}}, swish))) ==
        "Swish at product: its Mul has an operand of unknown rank, or a parameter "
        "that is not constant\n");
}

TEST_CASE("compiling reports the near misses in branches and loops", "[passes]") {
  const auto body = [](Builder& b, const Values& in) {
    const auto step = [](const Values& carried) -> Values {
      return {carried[1], almostHardSwish(carried[2], "in loop")};
    };
    return ops::makeIf(
        in[1], [&] { return Values{almostHardSwish(in[0], "in branch")}; },
        [&] { return ops::makeLoop(b, b.integer(3), {}, {in[0]}, step); });
  };
  const Graph graph = buildGraph({{DType::Float32, Dims{4}}, {DType::Bool, Dims{}}}, body);
  CHECK(linesOf(nearMissesOf(graph)) ==
        text("HardSwish at in branch", kWrongAlpha, "HardSwish at in loop", kWrongAlpha));
}

TEST_CASE("what a larger match replaces is no near miss", "[passes]") {
  using namespace pattern;
  const Pattern x = any();
  const Rule inner{"Inner", op("Exp", {x}), [](Match&) { return decline("never"); }};
  const Rule outer = marking(op("Neg", {op("Exp", {x})}), x);
  const Graph graph = onMatrix([](Value v) -> Values {
    // The two share a name, as the parts of an expanded node do.
    const Value alone = exp(named("twin", v));
    const Value covered = exp(named("twin", v));
    return {emit("Neg", {named("last", covered)}), alone};
  });
  NearMisses report;
  CHECK(opsOf(applyRules(graph, {inner, outer}, &report)) == "Exp Abs");
  CHECK(linesOf(report) == "Inner at twin: never\n");
}

}  // namespace heddle::test
