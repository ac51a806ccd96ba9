// The backend's own rewrites, those of quantized.h among them. They lay weights out for their
// shaders, and make fewer, larger steps, since a dispatch costs as much to start as a small one
// takes. foldConstants moves the weights.
#pragma once

#include <cstddef>

#include "graph/graph.h"
#include "passes/core/near_miss.h"

namespace heddle::webgpu {

/// Joins no weights into more than `maxBytes`.
Graph lower(Graph graph, size_t maxBytes, NearMisses* report);

// Its parts, which make the operators of lowered_ops.h.

/// Packs the constant weights of tiled convolutions.
Graph packFilters(Graph graph);

/// In a graph that extends a cache, makes a DynamicQuantizeMatMul of each product that is spelled
/// out as one, with a scale for each column.
Graph recognizeDynamicProducts(Graph graph, size_t maxBytes);
/// Gives those their shaders, once they have been joined.
Graph packDynamicProducts(Graph graph);

/// Makes one product of `activation(x * gate) * (x * up)`.
Graph mergeGates(Graph graph, size_t maxBytes, NearMisses* report);

/// Rotates the queries and keys of a joint projection together, where they lie.
Graph mergeRotations(Graph graph);

/// Appends an attention's keys and values in one step. It comes after absorbHeadLayouts.
Graph pairAppends(Graph graph);

}  // namespace heddle::webgpu
