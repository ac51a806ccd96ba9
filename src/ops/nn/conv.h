// The shapes of convolutions, for Conv and ConvTranspose and for the backends' own forms of them.
#pragma once

#include "graph/op_call.h"

namespace heddle::ops {

/// Checks the input's shape `x`, the weights in operand 1 and any bias in operand 2. Both `x` and
/// the result are [batch, channels, spatial...].
Dims convShape(OpCall& call, const Dims& x);
Dims convTransposeShape(OpCall& call, const Dims& x);

/// As convShape, for a convolution of operands 0 and 1 whose operand 2 is no bias.
Dims unbiasedConvShape(OpCall& call);

}  // namespace heddle::ops
