// A decoder's key/value cache is [batch, heads, length, size] to its user. As state it is held
// length-major, [length, batch, heads, size], so that a token is appended at the end of its memory.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "api/port.h"
#include "graph/graph.h"

namespace heddle {

/// The output that continues an input, by the names that exporters give to caches, or null.
const Port* presentOf(const Port& past, const std::vector<Port>& outputs);

/// All such pairs of tensors with one dtype, as SessionOptions::state takes them.
std::map<std::string, std::string> cacheLinks(const Graph& graph);

/// The same graph with the marked inputs and outputs length-major. This only adds Transposes.
/// recognizeCacheAppends knows a cache by them, and lowering then absorbs them.
Graph withLengthMajorPorts(Graph graph, const std::vector<bool>& inputs,
                           const std::vector<bool>& outputs);

/// Copies of a cache in the other layout. One that is on a GPU has to be fetched first.
Tensor toLengthMajor(const Tensor& cache);
Tensor fromLengthMajor(const Tensor& cache);

}  // namespace heddle
