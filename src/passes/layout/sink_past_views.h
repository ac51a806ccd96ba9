// Moves a Transpose past a view, as sinkTransposes needs for channel shuffles and flattened maps.
#pragma once

#include "graph/builder.h"

namespace heddle {

/// `transposed`, the result of a Transpose, viewed in `shape`, as the result of a last Transpose
/// that only moves whole axes of that shape. Omitted if there is no such form.
Value viewBeforeTransposing(Value transposed, const Dims& shape);

}  // namespace heddle
