// What a decoder's nodes tell about the sequences that it can read.
#pragma once

#include <cstdint>
#include <span>

#include "graph/graph.h"

namespace heddle::generate {

/// Whether the graph hides later tokens from earlier ones, so that it can read several at once. A
/// decoder that was traced with a single token may not. When in doubt, this is false.
bool hasCausalMask(const Graph& graph);

/// The same for a merged decoder: whether its branch for the caches masks as the other one does.
bool masksInBothBranches(const Graph& model);

/// Whether the graph has attention, and nothing that could hide later tokens from earlier ones.
/// When in doubt, this is false.
bool attendsBothWays(const Graph& graph);

/// How many positions the graph's tables have, learned or rotary; INT64_MAX if it has no table.
/// `positions` are the inputs that hold positions.
int64_t countPositions(const Graph& graph, std::span<const ValueId> positions);

/// How many tokens the graph has embeddings for, or 0 if that does not show. `ids` is an input.
int64_t countEmbeddings(const Graph& graph, ValueId ids);

}  // namespace heddle::generate
