// The backend that runs everything.
#pragma once

#include <memory>

#include "runtime/backend.h"

namespace heddle {

/// If `roundsActivations`, products by weights of 4 or 8 bits may round their rows to 8 bits.
std::shared_ptr<const Backend> cpuBackend(bool roundsActivations = false);

}  // namespace heddle
