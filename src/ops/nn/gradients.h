// What the operators that serve gradients share with the rules that use them and with backends.
#pragma once

#include "graph/builder.h"

namespace heddle::ops {

/// The padding, before each spatial axis and then after each, that makes `image` exactly what its
/// windows cover. It is negative where they leave some over. `positions` has a pixel for each
/// window, and `kernel` is the window's shape. The attributes are a pool's or a convolution's, in
/// either direction.
Value coveringPads(const Attributes& attributes, Value image, Value positions, Value kernel);

/// Pads the spatial axes with zeros.
Value padImage(Value image, Value pads);

/// Those of a pool's attributes that place its windows.
Attributes poolWindow(const Attributes& attributes);

/// The shapes of heddle.ConvWeightGradient and heddle.PoolGradient, for an image and a gradient of
/// these shapes: [batch, channels, spatial...], wherever the node's operands have their channels.
Dims convWeightGradientShape(ShapeCall& call, const Dims& image, const Dims& gradient);
Dims poolGradientShape(ShapeCall& call, const Dims& image, const Dims& gradient);

}  // namespace heddle::ops
