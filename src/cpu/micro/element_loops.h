// The inner loops of elementwise operators, by opcode and dtype. Each runs over a strip of
// contiguous elements and knows nothing of shapes, so several can run in turn over one strip while
// it is in the L1 cache.
#pragma once

#include <array>
#include <cstddef>

#include "base/dtype.h"
#include "passes/fuse/opcode.h"

namespace heddle::cpu {

/// The result may be the very memory of an operand, and otherwise overlaps none.
struct Strip {
  std::array<const void*, kMaxArguments> operands;
  void* result;
  size_t count;
};

/// Integer arithmetic wraps, and dividing an integer by zero is an error.
using ElementLoop = void (*)(const Strip&);

/// Null if there is none for this very dtype: rare ones are converted to a wider one.
ElementLoop findElementLoop(Opcode opcode, DType dtype);

}  // namespace heddle::cpu
