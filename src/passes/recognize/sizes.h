// Sizes for the rules whose operator broadcasts less freely than the nodes that it replaces.
#pragma once

#include "graph/builder.h"

namespace heddle::spellings {

/// Whether broadcasting `own` against `wanted` gives `wanted`, if sizes of one name are equal.
bool stretchesAsNamed(const Dim& own, const Dim& wanted);

/// A dimension, read from an input of the graph if one has it, so that every layer reads the same.
Value sizeFromSource(Value value, int64_t axis);

}  // namespace heddle::spellings
