// The one kernel of every node that has shaders.
#pragma once

#include <memory>

#include "runtime/backend.h"
#include "webgpu/families.h"

namespace heddle::webgpu {

/// Uploads the node's constants. Where a tensor turns out too large for the device, the kernel has
/// the CPU compute the node.
KernelFactory shaderKernel(KernelRequest& request, const Shaded& shaded,
                           const std::shared_ptr<Device>& device);

}  // namespace heddle::webgpu
