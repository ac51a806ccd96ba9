// How operands reach the GPU: constants when a graph is compiled, and others in a step of its run.
#pragma once

#include <memory>

#include "runtime/backend.h"
#include "webgpu/device/device.h"

namespace heddle::webgpu {

/// Weights as the device holds them: in float16 if that loses nothing, which takes half the memory
/// and bandwidth. Shaders widen them as they load them. The result may be lazy.
Tensor storedForm(const Tensor& weights);

/// A constant operand in its stored form, and on the device if it can be there. Its elements arrive
/// with the work that this postpones, so `request` must be the one that the backend was given.
Tensor uploadConstant(KernelRequest& request, size_t input, Device& device);

/// Gives its operand as a tensor on the device, if it can be one.
KernelFactory uploadKernel(const std::shared_ptr<Device>& device);

}  // namespace heddle::webgpu
