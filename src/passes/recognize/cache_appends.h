// The one place that knows how a decoder extends its key/value cache, [batch, heads, length, size].
#pragma once

#include "graph/graph.h"
#include "passes/core/near_miss.h"

namespace heddle {

/// Whether `output` is the cache `input` with more positions. A session asks this of the graph as
/// it was written, to choose the state that it holds with the length as the outermost axis. It
/// looks into an If on which the graph will be specialised, where one branch that appends is
/// enough.
bool appendsToCache(const Graph& graph, ValueId input, ValueId output);

/// Whether this is the cross-attention cache of a merged decoder. One branch computes `output`. The
/// other reads `input`, and gives a placeholder for no sequences, which means "as it was".
bool skipsCache(const Graph& graph, ValueId input, ValueId output);
bool isPlaceholderCache(const Tensor& cache);

/// Makes an AppendToCache of each Concat onto a cache that is held in that way, and of each
/// expansion of AppendToCache, which a model that was exported in standard operators may hold.
Graph recognizeCacheAppends(Graph graph, NearMisses* report);

}  // namespace heddle
