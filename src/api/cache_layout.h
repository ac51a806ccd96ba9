// A decoder's key/value cache is [batch, heads, length, size] to its user. As state it is held
// length-major, [length, batch, heads, size], so that a token is appended at the end of its memory.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace heddle {

/// The same graph with the marked inputs and outputs length-major. This only adds Transposes.
/// recognizeCacheAppends knows a cache by them, and lowering then absorbs them.
Graph withLengthMajorPorts(Graph graph, const std::vector<bool>& inputs,
                           const std::vector<bool>& outputs);

/// Copies of a cache in the other layout. One that is on a GPU has to be fetched first.
Tensor toLengthMajor(const Tensor& cache);
Tensor fromLengthMajor(const Tensor& cache);

}  // namespace heddle
