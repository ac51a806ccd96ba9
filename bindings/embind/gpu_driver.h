// The engine's side of bindings/js/webgpu/driver.ts.
#pragma once

#include <memory>

#include "boundary.h"
#include "webgpu/device/driver.h"

namespace heddle::js {

/// Passes each call on to a JavaScript `Driver`.
std::unique_ptr<webgpu::Driver> driverOf(const val& driver);

/// The number by which that driver knows one of its objects, or 0 for none.
inline uintptr_t idOf(const void* object) { return reinterpret_cast<uintptr_t>(object); }

}  // namespace heddle::js
