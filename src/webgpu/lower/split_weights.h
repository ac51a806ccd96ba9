// Keeps a step on the GPU although its weights are too large to bind.
#pragma once

#include "graph/graph.h"
#include "webgpu/device/device.h"

namespace heddle::webgpu {

/// Replaces each matrix product, convolution and gather whose constant operand does not fit the
/// device by several, each of which has a part of that constant and gives a part of the result, and
/// a Concat. The parts are lazy (base/lazy.h), so they take no memory of their own. A product also
/// gets a large transposed factor back as it lies in its file, behind a Transpose that partition()
/// absorbs.
Graph splitWeights(Graph graph, const Device& device);

}  // namespace heddle::webgpu
