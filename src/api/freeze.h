// Freezing, with constants evaluated on the CPU.
#pragma once

#include "passes/freeze/freeze.h"

namespace heddle {

Frozen freeze(const Graph& graph, const FreezeOptions& options = {});

}  // namespace heddle
