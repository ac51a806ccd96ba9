// What a token costs in allocations. tests/node/session/decoding.test.mjs checks the results.

#include <catch2/generators/catch_generators.hpp>

#include "api/session.h"
#include "support/harness.h"

#if __has_feature(address_sanitizer)
#include <sanitizer/allocator_interface.h>

namespace heddle::test {
namespace {

constexpr int64_t kLayers = 3;

/// The calls of malloc and operator new so far, on this thread.
size_t allocations() {
  static thread_local size_t count = 0;
  static const int kInstalled = __sanitizer_install_malloc_and_free_hooks(
      [](const volatile void*, size_t) { ++count; }, [](const volatile void*) {});
  return kInstalled != 0 ? count : 0;
}

/// Its caches grow by GroupQueryAttention if `grouped`, else by ONNX's Attention.
Session decoder(bool grouped) {
  Builder builder(builtinOps());
  const Dim batch = builder.dimension("batch");
  Value x = builder.input("x", {DType::Float32, Dims{batch, builder.dimension("count"), 16}});
  const Value last = builder.input("last", {DType::Int32, Dims{batch}});
  const Value total = builder.input("total", {DType::Int32, Dims{}});
  const ValueType cache{DType::Float32, Dims{batch, 2, builder.dimension("past"), 8}};
  std::vector<GraphOutput> outputs;
  SessionOptions options;
  for (int64_t layer = 0; layer < kLayers; ++layer) {
    const Value normal = emit("RMSNormalization", {x, builder.constant(randomTensor({16}, 1))});
    const auto projected = [&](unsigned seed) {
      return matmul(normal, builder.constant(randomTensor({16, 16}, seed)));
    };
    const Value keys = builder.input(text("past1.", layer), cache);
    const Value values = builder.input(text("past2.", layer), cache);
    const Values results =
        grouped
            ? builder.multiOp("com.microsoft.GroupQueryAttention",
                              {projected(2), projected(3), projected(4), keys, values, last, total},
                              {{"num_heads", 2}, {"kv_num_heads", 2}}, 3)
            : builder.multiOp("Attention",
                              {projected(2), projected(3), projected(4), {}, keys, values},
                              {{"q_num_heads", 2}, {"kv_num_heads", 2}, {"is_causal", 1}}, 3);
    x = x + results[0];
    for (const size_t part : {1, 2}) {
      outputs.push_back({text("present", part, ".", layer), results[part].id()});
      options.state[text("past", part, ".", layer)] = outputs.back().name;
    }
  }
  outputs.push_back({"y", x.id()});
  return Session::packed(builder.build(std::move(outputs)), options);
}

/// The allocations of one whole run, whose outputs the caller drops before the next.
size_t allocationsOfRun(Session& session, const std::vector<Datum>& feeds,
                        std::vector<Datum>& outputs) {
  TimeSlice endless;
  const size_t before = allocations();
  session.start(feeds);
  const Status status = session.resume(endless);
  session.collect(outputs);
  session.commit();
  const size_t count = allocations() - before;
  REQUIRE(status == Status::Done);
  releaseElements(outputs);
  return count;
}

TEST_CASE("a token allocates only when the cache outgrows its room", "[api][decoding]") {
  Session session = decoder(GENERATE(false, true));
  session.select({"x", "last", "total"}, {"y"});
  constexpr int64_t kPrompt = 100;
  constexpr int64_t kTokens = 100;
  std::vector<Datum> outputs;
  size_t tokensThatAllocate = 0;
  for (int64_t length = kPrompt; length <= kPrompt + kTokens; ++length) {
    const std::vector<Datum> feeds{randomTensor({1, length == kPrompt ? kPrompt : 1, 16}, 5),
                                   Tensor::fromInts(DType::Int32, {1}, {length - 1}),
                                   Tensor::fromInts(DType::Int32, {}, {length})};
    if (allocationsOfRun(session, feeds, outputs) > 0) ++tokensThatAllocate;
  }
  // The prompt, the first single token, and the one for which half as much again is too little.
  // Scratch, which all kernels share, may have to grow too.
  CHECK(tokensThatAllocate >= 2);
  CHECK(tokensThatAllocate <= 4);
}

TEST_CASE("4-bit products, and a sum over a mask that grows, do not allocate", "[api][decoding]") {
  Builder builder(builtinOps());
  const Value x = builder.input("x", {DType::Float32, Dims{1, 32}});
  const Value mask = builder.input("mask", {DType::Float32, Dims{1, builder.dimension("total")}});
  const Value product = emit("com.microsoft.MatMulNBits",
                             {x, builder.constant(Tensor::zeros(DType::Uint8, {8, 1, 16})),
                              builder.constant(randomTensor({8}, 1))},
                             {{"K", 32}, {"N", 8}, {"bits", 4}, {"block_size", 32}});
  const Value y = product + emit("ReduceSum", {mask, builder.ints({1})});
  Session session = Session::packed(builder.build({{"y", y.id()}}));
  session.select({"x", "mask"}, {"y"});
  std::vector<Datum> outputs;
  for (int64_t total = 100; total < 105; ++total) {
    const std::vector<Datum> feeds{randomTensor({1, 32}, 2), randomTensor({1, total}, 3)};
    CHECK((allocationsOfRun(session, feeds, outputs) > 0) == (total == 100));
  }
}

TEST_CASE("state of a fixed size alternates between two buffers", "[api][decoding]") {
  Builder builder(builtinOps());
  const ValueType row{DType::Float32, Dims{4}};
  const Value next = builder.input("x", row) + builder.input("sum", row);
  Session session =
      Session::packed(builder.build({{"next", next.id()}}), {.state = {{"sum", "next"}}});
  session.select({"x"}, {"next"});
  const std::vector<Datum> feeds{Tensor::fromInts(DType::Float32, {4}, {1, 2, 3, 4})};
  std::vector<Datum> outputs;
  for (int run = 0; run < 2; ++run) CHECK(allocationsOfRun(session, feeds, outputs) > 0);
  for (int run = 0; run < 5; ++run) CHECK(allocationsOfRun(session, feeds, outputs) == 0);

  // An output that is held is not one of the two.
  const Tensor held = session.run({{"x", feeds[0]}}, {"next"}).at("next").tensor;
  for (int run = 0; run < 3; ++run) allocationsOfRun(session, feeds, outputs);
  CHECK(held.toInts() == Ints{8, 16, 24, 32});
}

}  // namespace
}  // namespace heddle::test
#endif
