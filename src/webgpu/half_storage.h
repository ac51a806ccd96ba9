// Shaders compute in float32, and convert as they load and store. So a float16 tensor needs no Cast
// on the GPU, and what a float16 model passes from step to step needs only half the memory.
#pragma once

#include "graph/graph.h"
#include "webgpu/device.h"

namespace heddle::webgpu {

/// For a partitioned graph: leaves the Casts from and to float16 to the shaders beside them. If the
/// device has `halves`, also stores as float16 the results that have been widened from it.
Graph storeAsHalves(Graph graph, const Device& device);

}  // namespace heddle::webgpu
