// Reads the attributes of the tree operators, and checks their lengths and indices.
#pragma once

#include "ops/ml/forest.h"

namespace heddle::ops {

/// Those of TreeEnsemble, whose nodes refer to each other by position.
Forest readTreesByPosition(const Attributes& attributes, int64_t targets);

/// Those of the two older operators, whose nodes have ids. The attributes of their leaves' weights
/// start with `prefix`, which is "class" or "target".
Forest readTreesById(const Attributes& attributes, const char* prefix, int64_t targets);

}  // namespace heddle::ops
