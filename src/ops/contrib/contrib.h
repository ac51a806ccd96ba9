// What the operators of ONNX Runtime's com.microsoft domain share.
#pragma once

#include <initializer_list>
#include <utility>

#include "graph/expressions.h"

namespace heddle::ops {

/// Refuses an option that has no implementation here, by its name.
inline void refuseIf(bool asked, const char* feature) {
  if (asked) fail(ErrorCode::Unsupported, feature, " is not supported");
}

/// Refuses each of these integer attributes that is not zero.
inline void refuseOptions(const OpCall& call, std::initializer_list<const char*> names) {
  for (const char* name : names) refuseIf(call.attributes.flag(name), name);
}

/// Each is [batch, heads, length, size], or [batch, length, heads * size] until it is split.
struct Heads {
  Value query;
  Value key;
  Value value;
};

/// The three parts of a last axis that holds queries, then keys, then values.
Heads splitProjections(Value packed, Value querySize, Value keySize);

/// The node's `scale` and `softcap`. In this domain, a scale of zero asks for the default.
Attributes scoreAttributes(const Expansion& call);

/// Which scores attention also gives, by the numbers of ONNX's qk_matmul_output_mode.
enum class Scores : uint8_t { None = 0, Biased = 2, Weights = 3 };

/// Attention with the node's score attributes: the result, [batch, length, hidden], and the scores.
std::pair<Value, Value> attend(const Expansion& call, const Heads& heads, Value bias, Scores shown);

/// Positions [1, count] that follow the first element of `start`.
Value positionsFrom(Value start, Value count);

}  // namespace heddle::ops
