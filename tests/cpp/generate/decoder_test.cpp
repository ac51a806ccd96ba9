// The decoder in a native program, and what becomes of its caches' memory.
// tests/node/generate holds its results against ONNX Runtime and transformers.

#include "generate/decoder.h"

#include <algorithm>
#include <catch2/generators/catch_generators.hpp>

#include "generate/generation.h"
#include "graph/expressions.h"
#include "ops/builtin.h"
#include "support/failing_heap.h"
#include "support/harness.h"

namespace heddle::test {
namespace {

constexpr int64_t kVocabulary = 24;

/// One layer of attention, whose two heads have one or two heads of keys.
Graph smallDecoder(int64_t keyHeads) {
  Builder builder(builtinOps());
  const Dim batch = builder.dimension("batch");
  const ValueType cache{DType::Float32, Dims{batch, keyHeads, builder.dimension("past"), 8}};
  const Value ids =
      builder.input("input_ids", {DType::Int64, Dims{batch, builder.dimension("count")}});
  const Value x = gather(builder.constant(randomTensor({kVocabulary, 16}, 1)), ids, 0);
  const auto projected = [&](Value from, int64_t width, unsigned seed) {
    return matmul(from, builder.constant(randomTensor({16, width}, seed)));
  };
  const Values results =
      builder.multiOp("Attention",
                      {projected(x, 16, 2),
                       projected(x, 8 * keyHeads, 3),
                       projected(x, 8 * keyHeads, 4),
                       {},
                       builder.input("past.key", cache),
                       builder.input("past.value", cache)},
                      {{"q_num_heads", 2}, {"kv_num_heads", keyHeads}, {"is_causal", 1}}, 3);
  return builder.build(
      std::vector<GraphOutput>{{"logits", projected(x + results[0], kVocabulary, 5).id()},
                               {"present.key", results[1].id()},
                               {"present.value", results[2].id()}});
}

/// Greedy tokens from a session that runs the nodes as written, on the whole sequence each time.
Ints plainLoop(int64_t keyHeads, Ints ids, size_t count) {
  Session session = Session::packed(smallDecoder(keyHeads), {.optimize = false});
  const Tensor empty = Tensor::zeros(DType::Float32, {1, keyHeads, 0, 8});
  Ints tokens;
  while (tokens.size() < count) {
    const Tensor fed = Tensor::fromInts(DType::Int64, {1, std::ssize(ids)}, ids);
    const NamedData results =
        session.run({{"input_ids", fed}, {"past.key", empty}, {"past.value", empty}});
    const auto last = results.at("logits").tensor.elements<const float>().last(kVocabulary);
    tokens.push_back(std::ranges::max_element(last) - last.begin());
    ids.push_back(tokens.back());
  }
  return tokens;
}

Ints tokensAfter(Decoder& decoder, const Ints& prompt) {
  Generation generation(decoder, prompt, {.maxTokens = 8});
  Ints tokens;
  while (const std::optional<int64_t> token = generation.next(decoder)) tokens.push_back(*token);
  return tokens;
}

const void* memoryOfKeys(Decoder& decoder) {
  return decoder.state().links().front().current.value().tensor.data();
}

TEST_CASE("A decoder's caches grow and are cut back in place", "[generate]") {
  const int64_t heads = GENERATE(1, 2);
  Decoder decoder = Decoder::create(smallDecoder(heads));
  const Ints prompt{3, 1, 4, 1, 5, 9};
  const Ints edited{3, 1, 4, 20};
  CHECK(tokensAfter(decoder, prompt) == plainLoop(heads, prompt, 8));
  const void* memory = memoryOfKeys(decoder);
  CHECK(tokensAfter(decoder, edited) == plainLoop(heads, edited, 8));
  CHECK(memoryOfKeys(decoder) == memory);

  // A fork holds the memory too, so the one that goes back has to move.
  Decoder fork = decoder.fork();
  CHECK(tokensAfter(decoder, prompt) == plainLoop(heads, prompt, 8));
  CHECK(memoryOfKeys(decoder) != memory);
  CHECK(tokensAfter(fork, edited) == plainLoop(heads, edited, 8));
  CHECK(memoryOfKeys(fork) == memory);
}

TEST_CASE("A decoder keeps the chunks of a prompt that was abandoned", "[generate]") {
  Decoder decoder = Decoder::create(smallDecoder(2));
  Ints prompt(700);
  for (size_t i = 0; i < prompt.size(); ++i) prompt[i] = static_cast<int64_t>(i * i % 23);
  decoder.start(prompt, nullptr, nullptr);
  while (decoder.state().links().front().current.value().tensor.dim(0) == 0) {
    TimeSlice slice(1e-6);
    REQUIRE(decoder.resume(slice) == Status::Yield);
  }

  Generation generation(decoder, prompt);
  CHECK(generation.next(decoder) == plainLoop(2, prompt, 1).front());
  CHECK(generation.stats().reusedTokens >= 256);
}

TEST_CASE("A decoder that has run out of memory gives what a fresh one does",
          "[generate][memory]") {
  const Ints prompt{3, 1, 4, 1, 5, 9};
  const Ints edited{3, 1, 4, 20};
  const Ints expected = plainLoop(2, edited, 8);
  Decoder decoder = Decoder::create(smallDecoder(2));
  const auto edit = [&] { Generation(decoder, edited).next(decoder); };
  for (size_t first = 0;; ++first) {
    tokensAfter(decoder, prompt);
    const bool finished = survives({first, 1}, edit);
    REQUIRE(tokensAfter(decoder, edited) == expected);
    if (finished) break;
  }
}

}  // namespace
}  // namespace heddle::test
