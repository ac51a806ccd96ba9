// Rewrites the nodes that read weights, so that they read the encoded ones.
#pragma once

#include "graph/graph.h"
#include "quantize/weights.h"

namespace heddle::quantizing {

/// In the bodies of branches and loops too.
Graph useEncodedWeights(Graph graph, Weights& weights);

}  // namespace heddle::quantizing
