// The algebra of chains of views and Transposes, which move elements and compute nothing.
#pragma once

#include "graph/builder.h"

namespace heddle {

/// `source` in this shape, by at most one node whose other operand is a constant; else omitted.
Value viewAs(Value source, const Dims& shape);

/// If `x` ends a chain that at most a Transpose and a view of an earlier value could replace with
/// fewer nodes, that replacement; else omitted.
Value shortenChain(Value x);

/// The same for the chain that a view of `x` in this shape would end.
Value rearrangeDirectly(Value x, const Dims& shape);

}  // namespace heddle
