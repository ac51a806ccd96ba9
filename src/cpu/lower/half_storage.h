// The CPU computes in float32, but leaves large float16 tensors as they are until it reads them.
#pragma once

#include <string_view>

#include "graph/graph.h"

namespace heddle::cpu {

/// A Gather of rows, in float32, from a float16 table whose transposition is a MatMul's weights.
/// It reads them where that product has packed them, so a decoder holds its embeddings once.
inline constexpr std::string_view kTiedLookUp = "TiedLookUp";

/// Has each Gather from float16 weights widen only the rows that it picks.
Graph lowerHalfLookUps(Graph graph);

/// Has AppendToCache extend a length-major float16 cache without widening it, so that it can grow
/// in place, and has attention read it so. This follows absorbHeadLayouts.
Graph lowerHalfCaches(Graph graph);

}  // namespace heddle::cpu
