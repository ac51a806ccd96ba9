// JavaScript's share of a GPU, and waiting for what is on one.
#pragma once

#include <memory>

#include "graph/graph.h"
#include "webgpu/device/device.h"

namespace heddle::js {

struct GpuHandle {
  std::shared_ptr<webgpu::Device> device;
};

/// Asks for the variables of a graph that are on a GPU, and fails until they have all arrived.
void fetchVariables(const Graph& graph);

}  // namespace heddle::js
