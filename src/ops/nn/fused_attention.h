// The operators that every form of attention comes down to. They are in no registry: expansions and
// passes make them. A backend with kernels for FusedAttention and AppendToCache calls
// absorbHeadLayouts (passes/layout/heads.h), which gives their operands HeadViews; any other
// expands them.
//
// A decoder binds these at every token, so their shape rules never run again. A kernel checks the
// sizes instead, by making the layout below, which allocates nothing.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "graph/builder.h"
#include "ops/nn/head_view.h"

namespace heddle::ops {

/// softmax(softcap(Q Kᵀ scale) + bias) V, on [batch, heads, length, size]. Each head of K and V
/// serves a group of adjacent query heads. The batch sizes broadcast, and so does the bias with the
/// scores, except that it adds no heads.
///
/// `starts` makes it causal. It is int64 [1] or [batch], the position of the first query: a query
/// sees the keys up to its own position and, if `window` is not negative, only the last so many.
/// The scale defaults to 1 / sqrt(size), and a softcap of 0 is none. With `cuts_bias`, the bias may
/// have more columns than there are keys, and only the first are read. With `fill`, which is
/// negative, a bias of at most that replaces its score, even one that is infinite or NaN.
///
/// A backend's lowering may give it K and V in float16 and the rest in float32.
inline constexpr std::string_view kFusedAttention = "heddle.FusedAttention";
enum FusedAttentionInput : uint8_t { kQueries, kKeys, kValues, kScoreBias, kQueryStarts };

/// What becomes of a query whose softmax is NaN, in the attribute `undefined_rows`.
enum class UndefinedRows : uint8_t {
  /// It stays NaN, as in attention that is spelled out.
  Stay,
  /// The result is zero if that is because every key is hidden, as in ONNX's Attention.
  ZeroIfAllHidden,
  /// The weights are zero, as in PyTorch.
  ZeroWeights,
};

Value fusedAttention(const Values& operands, const Attributes& attributes);

/// The same from simpler operators: the result, and then the scores after the product, the cap, the
/// bias and the softmax, which is computed in `precision`.
Values spellOutAttention(const Values& operands, const Attributes& attributes, DType precision);

struct AttentionLayout {
  /// What a node's attributes say about it.
  struct Form {
    explicit Form(const Attributes& attributes);

    /// Of Q, K, V and the result.
    std::array<HeadView, 4> views;
    bool cutsBias;
  };

  AttentionLayout() = default;
  /// Fails if the sizes do not fit each other. An omitted operand is null.
  AttentionLayout(const Form& form, const Shape& q, const Shape& k, const Shape& v,
                  const Shape* biasShape, const Shape* starts, const Shape& resultShape);

  /// The result has the batch size and the number of queries, and the values the number of keys.
  StridedHeads queries;
  StridedHeads keys;
  StridedHeads values;
  StridedHeads bias;
  StridedHeads result;
};

/// The keys or values of a cache, [batch, heads, length, size], with `fresh` ones after them.
///
/// With `starts` (int64 [batch]) and `total` (int64 [1]), each sequence keeps only its first so
/// many and zeros follow the fresh ones, up to the length of the past or to `total` if that is
/// more. The result has the layout and the dtype of the past, which lowering may leave in float16.
inline constexpr std::string_view kAppendToCache = "heddle.AppendToCache";
enum AppendToCacheInput : uint8_t { kPast, kFresh, kFreshStarts, kTotalLength };

Value appendToCache(const Values& operands, const Attributes& attributes = {});

/// The shape of its result, for a node whose operand `past` is the past, with the fresh rows next.
Dims appendedShape(ShapeCall& call, size_t past);

/// The position at which `count` new tokens start in each sequence, given the position of its last
/// token, `last` (int64 [batch]). Only a first prompt, where `count` is the `total`, may be padded
/// at its end, and it starts at 0. The kernel refuses any other sequence that is shorter than
/// `count`, which the expansion cannot do.
inline constexpr std::string_view kTokenStarts = "heddle.TokenStarts";

Value tokenStarts(Value last, Value count, Value total);

/// The fewest tokens that TokenStarts accepts in a sequence.
inline int64_t leastSequenceLength(int64_t count, int64_t total) {
  return count == total && count > 0 ? 1 : count;
}

}  // namespace heddle::ops
