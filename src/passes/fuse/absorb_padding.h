// Moves a Pad of zeros into the padding of the convolution that reads it.
#pragma once

#include "graph/builder.h"

namespace heddle {

/// If a Pad that only adds zeros along the spatial axes gives `x`, adds its amounts to a Conv's
/// `attributes` and returns what it pads. Otherwise returns `x`.
Value absorbPadding(Value x, size_t firstSpatialAxis, Attributes& attributes);

}  // namespace heddle
