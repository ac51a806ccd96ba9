// How operands reach the GPU: constants when a graph is compiled, and others in a step of its run.
#pragma once

#include <memory>

#include "runtime/backend.h"
#include "webgpu/device.h"

namespace heddle::webgpu {

/// A constant operand on the device, if it can be there. It is float16 if that loses nothing.
Tensor uploadConstant(KernelRequest& request, size_t input, Device& device);

/// Gives its operand as a tensor on the device, if it can be one.
KernelFactory uploadKernel(const std::shared_ptr<Device>& device);

}  // namespace heddle::webgpu
