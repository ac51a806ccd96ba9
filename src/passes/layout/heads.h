// Passes over the heads of attention, for the lowering of a backend that has kernels for the
// operators of ops/nn/fused_attention.h.
#pragma once

#include "graph/graph.h"

namespace heddle {

/// Has those operators read their operands through the Transposes, and the Splits and Slices of a
/// joint projection, that come before them, and write their results as the Transpose after them
/// would.
Graph absorbHeadLayouts(Graph graph);

/// Makes one product of those that multiply one value by constant weights, with any constant bias,
/// and whose results go to attention. It pays where a step costs much to start, and takes a copy of
/// the weights, of at most `maxBytes`. It comes before absorbHeadLayouts.
Graph mergeProjections(Graph graph, size_t maxBytes);

}  // namespace heddle
