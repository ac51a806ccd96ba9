// The WebGPU backend. What has no shader runs on the CPU's kernels, in the same plan.
#pragma once

#include <memory>

#include "runtime/backend.h"
#include "webgpu/device/device.h"

namespace heddle {

/// For one session and its forks. half_storage.h says what `roundsActivations` does.
std::shared_ptr<const Backend> webgpuBackend(std::shared_ptr<webgpu::Device> device,
                                             bool roundsActivations);

/// Whether a graph is large enough for a real GPU to make up for the wait at the end of each run.
bool gainsFromGpu(const Graph& graph);

}  // namespace heddle
