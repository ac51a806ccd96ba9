// Computes a decoder's logits for the last position alone.
#pragma once

#include "graph/builder.h"

namespace heddle::generate {

/// The last row of `logits`, which are [..., positions, vocabulary] with one sequence. The row is
/// picked before the output head where it can be, so that the nodes for the other rows go unused.
/// The result keeps its rank.
Value atLastPosition(Value logits);

}  // namespace heddle::generate
