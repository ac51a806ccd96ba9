// What the attention operators share. The variants of ONNX Runtime all come down to the operators
// of fused_attention.h and to ONNX's RotaryEmbedding, so kernels for those serve every one of them.
#pragma once

#include <limits>
#include <string_view>

#include "graph/expressions.h"

namespace heddle::ops {

/// Added to a score, this hides a key from a query.
inline constexpr double kHidden = -std::numeric_limits<double>::infinity();

/// Checks what can be known of operands that are [batch, heads, length, size].
void checkHeads(OpCall& call, Value query, Value key, Value value);

/// [batch, length, heads * size] as [batch, length, heads, size].
Value unpackHeads(OpCall& call, Value x, int64_t heads);
/// [batch, length, heads * size] as [batch, heads, length, size], and back.
Value splitHeads(OpCall& call, Value x, int64_t heads);
Value mergeHeads(Value x);

/// 1 / sqrt(size), for the last axis of `x`.
Value defaultScale(Value x);

/// `x`, lengthened to `length` along an axis by elements of `value`. It must not be longer.
Value padTo(Value x, int64_t axis, Value length, double value);

/// `bias`, broadcast to [batch, 1, queries, keys], with the keys after each query hidden. The first
/// query stands at `starts`, which is int64 [1] or [batch]. Unless `window` is negative, only the
/// last so many keys up to a query stay.
Value causalBias(Value bias, Value starts, Value queryCount, Value keyCount, int64_t window = -1);

}  // namespace heddle::ops
