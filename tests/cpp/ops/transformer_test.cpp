// The attention family, and the com.microsoft operators of transformers against ONNX Runtime.

#include <array>

#include "support/harness.h"
#include "support/recorded.h"
#include "support/refusals.h"

namespace heddle::test {
namespace {

Tensor int32s(const Shape& shape, const std::vector<double>& values) {
  return listed(DType::Int32, shape, values);
}

TEST_CASE("com.microsoft operators match ONNX Runtime", "[transformer]") {
  expectRecorded({
#include "ops/transformer_cases.inc"
  });
}

TEST_CASE("the spare room of a cache does not reach the result", "[transformer]") {
  // The query is zero, so it averages the cached value and the new one.
  const Tensor cache = floats({1, 1, 3, 1}, {2, kNaN, kNaN});
  const Tensors outputs =
      runOp("com.microsoft.GroupQueryAttention",
            {floats({1, 1, 3}, {0, 1, 4}), {}, {}, cache, cache, int32s({1}, {1}), int32s({}, {2})},
            {{"num_heads", 1}, {"kv_num_heads", 1}}, 3);
  expectClose(outputs[0], floats({1, 1, 1}, {3}));
  expectClose(outputs[2], floats({1, 1, 3, 1}, {2, 4, 0}));
}

TEST_CASE("a decoder's cache lengths follow from its shapes", "[transformer]") {
  Builder builder(builtinOps());
  const Dim batch = builder.dimension("batch");
  const Dim count = builder.dimension("count");
  const Dim cached = builder.dimension("cached");
  const Dim total = builder.dimension("total");
  const Value x = builder.input("x", {DType::Float32, Dims{batch, count, 32}});
  const Value past = builder.input("past", {DType::Float32, Dims{batch, 1, cached, 8}});
  const Value mask = builder.input("mask", {DType::Int64, Dims{batch, total}});
  const Value last = cast(reduce("ReduceSum", mask, {1}, true) - 1, DType::Int32);
  const Values results =
      builder.multiOp("com.microsoft.GroupQueryAttention",
                      {x, {}, {}, past, past, last, cast(dimOf(mask, 1), DType::Int32)},
                      {{"num_heads", 2}, {"kv_num_heads", 1}}, 3);
  CHECK(text(results[0].shape()) == text(Dims{batch, count, 16}));
  CHECK(text(results[1].shape()) == text(Dims{batch, 1, maximum(cached, total), 8}));
}

TEST_CASE("a query that sees no key gives zeros", "[transformer]") {
  const Tensor x = floats({1, 1, 2, 1}, {5, 7});
  expectClose(runOp("Attention", {x, x, x, listed(DType::Bool, {2, 2}, {0, 0, 0, 1})}),
              floats({1, 1, 2, 1}, {0, 7}));
}

TEST_CASE("the attention family takes empty tensors", "[transformer]") {
  const Attributes heads = {{"q_num_heads", 2}, {"kv_num_heads", 1}, {"is_causal", 1}};
  for (const auto& [batch, queries, keys] : {std::array{0, 2, 2}, {1, 0, 2}, {1, 2, 0}}) {
    const Tensor key = wave(2, {batch, keys, 2});
    expectClose(runOp("Attention", {wave(1, {batch, queries, 4}), key, key}, heads),
                Tensor::zeros(DType::Float32, {batch, queries, 4}));
  }
  const Tensor none = floats({1, 0, 2}, {});
  expectClose(
      runOp("RotaryEmbedding", {none, wave(1, {1, 0, 1}), wave(1, {1, 0, 1})}, {{"num_heads", 1}}),
      none);
}

TEST_CASE("a state carries a sequence across calls, also one without tokens", "[transformer]") {
  const Attributes heads = {{"q_num_heads", 4}, {"kv_num_heads", 2}};
  for (const int64_t cut : {0, 1}) {
    const Tensors results = run(
        {wave(1, {2, 3, 8}), wave(2, {2, 3, 4}), wave(3, {2, 3, 2}), wave(4, {3, 1, 3})},
        [&](Builder& builder, const Values& operands) -> Values {
          const auto attend = [&](int64_t start, int64_t end, Value state) {
            const auto part = [&](size_t i) { return slice(operands[i], 1, start, end); };
            return builder.multiOp("LinearAttention",
                                   {part(0), part(1), part(1), state, part(2), part(2)}, heads, 2);
          };
          const auto convolve = [&](int64_t start, int64_t end, Value state) {
            return builder.multiOp("CausalConvWithState",
                                   {slice(operands[1], 2, start, end), operands[3], {}, state}, {},
                                   2);
          };
          return {attend(cut, 3, attend(0, cut, {})[1])[0], slice(attend(0, 3, {})[0], 1, cut, 3),
                  convolve(cut, 4, convolve(0, cut, {})[1])[0],
                  slice(convolve(0, 4, {})[0], 2, cut, 4), convolve(0, cut, {})[0]};
        });
    expectClose(results[0], results[1]);
    expectClose(results[2], results[3]);
    CHECK(results[4].shape() == Shape{2, 3, cut});
  }
}

TEST_CASE("attention names what does not fit, and refuses what it lacks", "[transformer]") {
  const Tensor x = wave(1, {1, 2, 6});
  const Tensor heads = wave(1, {1, 2, 2, 3});
  const Attributes two = {{"num_heads", 2}};
  using enum ErrorCode;
  expectRefusals({
      {"Attention", {x, x, x}, {}, InvalidArgument, "q_num_heads"},
      {"Attention",
       {x, x, x},
       {{"q_num_heads", 4}, {"kv_num_heads", 2}},
       ShapeMismatch,
       "hidden size"},
      {"Attention", {wave(1, {1, 3, 2, 3}), heads, heads}, {}, ShapeMismatch, "whole groups"},
      {"Attention", {heads, heads, heads, wave(1, {2, 3})}, {}, ShapeMismatch, "mask"},
      {"Attention", {heads, heads, heads, wave(1, {3, 1, 2, 2})}, {}, ShapeMismatch, "broadcast"},
      {"Attention", {heads, heads, heads, {}, heads}, {}, InvalidArgument, "together"},
      {"RotaryEmbedding",
       {heads, wave(1, {1, 2, 1}), wave(1, {1, 2, 1})},
       {},
       ShapeMismatch,
       "rotated size"},
      {"com.microsoft.MultiHeadAttention", {wave(1, {1, 2, 2, 3, 4})}, two, Unsupported, "packed"},
      {"com.microsoft.Attention",
       {x, wave(1, {6, 6})},
       {{"num_heads", 2}, {"do_rotary", 1}},
       Unsupported,
       "do_rotary"},
  });
}

}  // namespace
}  // namespace heddle::test
