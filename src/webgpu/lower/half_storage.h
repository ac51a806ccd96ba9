// Shaders compute in float32, and convert as they load and store. So a float16 tensor needs no Cast
// on the GPU, and what a float16 model passes from step to step needs only half the memory.
#pragma once

#include "graph/graph.h"
#include "webgpu/device/device.h"

namespace heddle::webgpu {

/// For a partitioned graph: leaves the Casts from and to float16 to the shaders beside them. With
/// `roundsActivations`, on a device that has `halves`, it also stores as float16 the results that
/// have been widened from it. Those then overflow at 65,504, which they never do on the CPU.
Graph storeAsHalves(Graph graph, const Device& device, bool roundsActivations);

}  // namespace heddle::webgpu
