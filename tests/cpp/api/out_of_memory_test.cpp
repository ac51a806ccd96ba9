// Fails one allocation after another. Each failure must be an out-of-memory error, after which the
// same objects give the right answer. The sanitizers find what is leaked or used after it is freed.
//
// A long action has a sample of its allocations failed, which Catch2's seed picks.
// HEDDLE_ALLOCATIONS sets the size of that sample.

#include <catch2/catch_get_random_seed.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cstdlib>
#include <optional>

#include "api/call.h"
#include "api/custom_ops.h"
#include "api/freeze.h"
#include "api/load.h"
#include "api/session.h"
#include "autodiff/gradients.h"
#include "onnx/writer.h"
#include "ops/control/control_flow.h"
#include "support/failing_heap.h"
#include "support/harness.h"

namespace heddle::test {
namespace {

/// A trial sets up its objects, passes the action under test to `attempt`, and checks the objects.
/// `attempt` tells whether the action finished.
using Attempt = std::function<bool(const std::function<void()>& action)>;

void underShortages(size_t sample, const std::function<void(const Attempt&)>& trial) {
  size_t total = 0;
  // The first time also fills the engine's tables.
  for (int time = 0; time < 2; ++time) {
    trial([&](const auto& action) {
      total = allocationsOf(action);
      return true;
    });
  }
  if (const char* wanted = std::getenv("HEDDLE_ALLOCATIONS")) sample = std::stoul(wanted);
  const size_t stride = total / sample + 1;
  size_t failures = 0;
  for (size_t first = Catch::getSeed() % stride; first < total; first += stride) {
    // One block may be too large, or the heap may be full.
    for (const size_t count : {size_t{1}, SIZE_MAX}) {
      CAPTURE(total, first, count);
      trial([&](const auto& action) {
        const bool finished = survives({first, count}, action);
        failures += finished ? 0 : 1;
        return finished;
      });
    }
  }
  REQUIRE(failures > total / stride);
}

/// The same for an action that is simply made again if it fails.
void attemptAndRepeat(const Attempt& attempt, const std::function<void()>& action) {
  if (!attempt(action)) action();
}

constexpr std::string_view kLongInputName = "an input whose name is on the heap";

/// A convolution, a product, a branch, a loop and a size that depends on data, at small sizes.
Value addSampler(Builder& builder, Value x) {
  const Value image = reshape(x, {-1, 1, 2, 2});
  const Value filter = builder.constant(floats({2, 1, 1, 1}, {1, 2}));
  const Value map = reshape(emit("Relu", {emit("Conv", {image, filter})}), {-1, 8});
  const Value sums = matmul(map, builder.constant(floats({8, 1}, {1, 1, 1, 1, 1, 1, 1, 1})));
  const Value large = greater(reduce("ReduceSum", sums, {0, 1}, false), 0);
  const Value doubled =
      ops::makeIf(large, [&] { return Values{sums * 2}; }, [&] { return Values{sums}; })[0];
  const Value looped = ops::makeLoop(builder, builder.integer(2), {}, {doubled},
                                     [](const Values& p) { return Values{p[1], p[2] + 1}; })[0];
  return looped + cast(dimOf(emit("NonZero", {x}), 1), DType::Float32);
}

Value addSamplerInput(Builder& builder) {
  const Value earlier = builder.find(kLongInputName);
  return earlier ? earlier
                 : builder.input(
                       kLongInputName,
                       {DType::Float32, Dims{builder.dimension("a free size on the heap"), 4}});
}

Graph samplerGraph() {
  Builder builder(builtinOps());
  return builder.buildWhole({{"y", addSampler(builder, addSamplerInput(builder)).id()}});
}

NamedData samplerFeeds(int64_t rows) {
  return {{std::string(kLongInputName), floats({rows, 4}, std::vector<double>(rows * 4, 1))}};
}

/// Each row of ones gives (4 * 1 + 4 * 2) * 2 + 2, and the number of all the ones.
void expectSampled(Session& session, int64_t rows) {
  const std::vector<double> expected(rows, 26.0 + 4.0 * static_cast<double>(rows));
  expectClose(session.run(samplerFeeds(rows)).at("y").tensor, floats({rows, 1}, expected));
}

void expectSampler(Graph graph) {
  Session session = Session::packed(std::move(graph), {.optimize = false});
  expectSampled(session, 2);
}

struct MemorySink final : onnx::ByteSink {
  void reserve(uint64_t /*size*/) override { bytes.clear(); }
  void write(std::span<const std::byte> more) override {
    bytes.insert(bytes.end(), more.begin(), more.end());
  }

  std::vector<std::byte> bytes;
};

TEST_CASE("a builder that runs out of memory goes on", "[api][memory]") {
  underShortages(20, [](const Attempt& attempt) {
    Builder builder(builtinOps());
    Value y;
    attemptAndRepeat(attempt, [&] { y = addSampler(builder, addSamplerInput(builder)); });
    expectSampler(builder.buildWhole({{"y", y.id()}}));
  });
}

TEST_CASE("an input that there is no memory for can be declared again", "[api][memory]") {
  underShortages(100, [](const Attempt& attempt) {
    Builder builder(builtinOps());
    attemptAndRepeat(attempt, [&] { -addSamplerInput(builder); });
    const Graph graph = builder.buildWhole({{"y", (addSamplerInput(builder) * 2).id()}});
    REQUIRE(graph.inputs().size() == 1);
    const Tensor x = floats({1, 4}, {1, 2, 3, 4});
    expectClose(runGraph(graph, {x}, false)[0], floats({1, 4}, {2, 4, 6, 8}));
  });
}

TEST_CASE("a call that runs out of memory can be made again", "[api][memory]") {
  Builder inner(builtinOps());
  const Graph doubling =
      inner.buildWhole({{"y", (inner.input("x", {DType::Float32, Dims{1, 4}}) * 2).id()}});
  underShortages(1000, [&](const Attempt& attempt) {
    Builder builder(builtinOps());
    const Value x = addSamplerInput(builder);
    builder.setNodeName("a node whose name is on the heap");
    Value y;
    attemptAndRepeat(attempt, [&] { y = call(builder, doubling, {{"x", x}})[0]; });
    const Tensors results =
        runGraph(builder.buildWhole({{"y", y.id()}}), {floats({1, 4}, {1, 2, 3, 4})}, false);
    expectClose(results[0], floats({1, 4}, {2, 4, 6, 8}));
  });
}

TEST_CASE("gradients that run out of memory leave the forward nodes whole", "[api][memory]") {
  underShortages(20, [](const Attempt& attempt) {
    Builder builder(builtinOps());
    const Value x = addSamplerInput(builder);
    // Its gradient has to supersede the node, for the mask.
    const Value y = emit(
        "Dropout", {x * 3, builder.scalar(DType::Float32, 0.5), builder.scalar(DType::Bool, 1)});
    Value slope;
    attemptAndRepeat(attempt, [&] { slope = gradients(y, {x})[0]; });
    const Graph graph = builder.buildWhole({{"y", y.id()}, {"slope", slope.id()}});
    const Tensors results = runGraph(graph, {samplerFeeds(4).begin()->second.tensor}, false);
    expectClose(results[1], results[0]);
  });
}

TEST_CASE("a graph is whole after a load, an export or a freeze runs out of memory",
          "[api][memory]") {
  const Graph graph = samplerGraph();
  MemorySink file;
  underShortages(20,
                 [&](const Attempt& attempt) { attempt([&] { onnx::writeModel(graph, file); }); });
  onnx::writeModel(graph, file);
  underShortages(20, [&](const Attempt& attempt) { attempt([&] { loadOnnx(file.bytes); }); });
  expectSampler(loadOnnx(file.bytes));
  underShortages(10, [&](const Attempt& attempt) {
    std::optional<Frozen> frozen;
    if (attempt([&] { frozen = freeze(graph); })) expectSampler(std::move(frozen->graph));
  });
  expectSampler(freeze(graph).graph);
}

TEST_CASE("a session that has no memory to compile can try again", "[api][memory]") {
  const auto graph = std::make_shared<const Graph>(samplerGraph());
  underShortages(10, [&](const Attempt& attempt) {
    std::optional<Session> session;
    if (attempt([&] { session.emplace(graph); })) expectSampled(*session, 2);
  });
  Session session(graph);
  expectSampled(session, 2);
}

TEST_CASE("a run on new shapes that runs out of memory spoils no later one", "[api][memory]") {
  const Session original = Session::packed(samplerGraph());
  const NamedData feeds = samplerFeeds(3);
  // The next run has the old shapes, or those of the one that failed.
  const int64_t nextRows = GENERATE(1, 3);
  underShortages(60, [&](const Attempt& attempt) {
    Session session = original.fork();
    expectSampled(session, 1);
    attempt([&] { session.run(feeds); });
    expectSampled(session, nextRows);
  });
}

TEST_CASE("state and variables change together or not at all", "[api][memory]") {
  const auto runs = std::make_shared<Variable>(floats({1}, {0}));
  Builder builder(builtinOps());
  const auto cacheOf = [&](const char* name) {
    return builder.input(name, {DType::Float32, Dims{1, 1, builder.dimension("past"), 1}});
  };
  // With equal keys, attention gives the mean of the values so far.
  const Value x = builder.input("x", {DType::Float32, Dims{1, 1, 1, 1}});
  const Values results =
      builder.multiOp("Attention", {x, x * 0, x, {}, cacheOf("keys"), cacheOf("values")}, {}, 3);
  builder.assign(runs, builder.variable(runs) + 1);
  const Session original = Session::packed(
      builder.buildWhole({{"y", results[0].id()}, {"k", results[1].id()}, {"v", results[2].id()}}),
      {.state = {{"keys", "k"}, {"values", "v"}}});
  const auto token = [](double value) { return NamedData{{"x", floats({1, 1, 1, 1}, {value})}}; };
  const auto mean = [&](Session& session, double value) {
    return session.run(token(value)).at("y").tensor.doubleAt(0);
  };
  const NamedData four = token(4);
  const NamedData initial{{"keys", floats({1, 1, 3, 1}, {0, 0, 0})},
                          {"values", floats({1, 1, 3, 1}, {4, 4, 4})}};
  const std::vector<std::string> outputs{"y", "v"};

  underShortages(200, [&](const Attempt& attempt) {
    runs->write(floats({1}, {0}));
    Session session = original.fork();
    mean(session, 2);
    attemptAndRepeat(attempt, [&] { session.run(four, outputs); });
    REQUIRE(std::abs(mean(session, 9) - 5) < 1e-5);
    REQUIRE(runs->value().doubleAt(0) == 3);
  });
  underShortages(200, [&](const Attempt& attempt) {
    Session session = original.fork();
    mean(session, 2);
    const bool isReset = attempt([&] { session.state().reset(initial); });
    REQUIRE(std::abs(mean(session, 8) - 5) < 1e-5);
    REQUIRE(session.run(four, outputs).at("v").tensor.size() == (isReset ? 5 : 3));
  });
  underShortages(40, [&](const Attempt& attempt) {
    Session session = original.fork();
    mean(session, 2);
    std::optional<Session> fork;
    attemptAndRepeat(attempt, [&] { fork = session.fork(); });
    REQUIRE(std::abs(mean(*fork, 4) - 3) < 1e-5);
    REQUIRE(std::abs(mean(session, 8) - 5) < 1e-5);
  });
}

TEST_CASE("operators stay registered if there is no memory to change them", "[api][memory]") {
  const auto named = [](const char* name) {
    return OpDef{.name = name,
                 .signature = "x:any -> y:any",
                 .expand = [](Expansion& call) -> Values { return {call[0]}; }};
  };
  const Registration lasting = registerOp(named("Lasting"));
  underShortages(100, [&](const Attempt& attempt) {
    std::optional<Registration> passing;
    attempt([&] {
      passing = registerOp(named("Passing"));
      unregisterOp(*passing);
      passing.reset();
    });
    REQUIRE(customOps().find("Lasting"));
    REQUIRE((customOps().find("Passing") != nullptr) == passing.has_value());
    if (passing) unregisterOp(*passing);
  });
  unregisterOp(lasting);
}

}  // namespace
}  // namespace heddle::test
