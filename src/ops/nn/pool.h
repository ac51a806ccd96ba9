// The shape rule of pools, which a backend's own layouts share.
#pragma once

#include <cstddef>

#include "graph/op_call.h"

namespace heddle::ops {

/// The spatial axes begin at `firstSpatialAxis`: 2 after batch and channels, or 1 between them.
void poolShape(ShapeCall& call, size_t firstSpatialAxis);

}  // namespace heddle::ops
