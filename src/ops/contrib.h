// What the operators of ONNX Runtime's com.microsoft domain share.
#pragma once

#include "graph/expressions.h"

namespace heddle::ops {

/// Refuses an option that has no implementation here, by its name.
inline void refuseIf(bool asked, const char* feature) {
  if (asked) fail(ErrorCode::Unsupported, feature, " is not supported");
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

/// Attention with the node's score attributes. The result is [batch, length, hidden].
Value attend(const Expansion& call, const Heads& heads, Value bias);

/// Positions [1, count] that follow the first element of `start`.
Value positionsFrom(Value start, Value count);

}  // namespace heddle::ops
