// Recognises the expansion of AppendToCache, which is how a model that was exported in standard
// operators extends the cache of a GroupQueryAttention. The layers of a decoder share its index
// arithmetic, which the pattern driver would not allow.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace heddle {

struct CacheAppend {
  ValueId past = kNoValue;
  ValueId fresh = kNoValue;
  ValueId starts = kNoValue;
  /// How many rows longer than the past the result is, if it may be.
  ValueId growth = kNoValue;
};

/// The operands of the append that ends in this node, if one does.
std::optional<CacheAppend> matchCacheAppend(const Graph& graph, const Node& node);

Graph recognizeCacheAppends(Graph graph);

}  // namespace heddle
