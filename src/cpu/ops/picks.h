// Turns the indices of a gather or a scatter into checked byte offsets, which leaves one kernel for
// each direction to move the data. An index out of range is an `invalid-argument` error here.
#pragma once

#include <cstddef>
#include <vector>

#include "graph/attributes.h"
#include "runtime/kernel.h"

namespace heddle::cpu {

/// Runs of equal length in the first operand, in the order in which they are read or written.
struct Picks {
  std::vector<size_t> offsets;
  size_t runBytes = 0;
  /// The offsets serve again for each block of this size in the operand, if it has several.
  size_t blockBytes = 0;
};

/// Fills in `picks`, reusing its memory. There is at least one element to move, or else, for
/// pickAlongAxis and pickSlices, one index to check.
using Picker = void (*)(const Operands&, const Attributes&, Picks& picks);

/// For Gather, the only one to use blocks.
void pickAlongAxis(const Operands& operands, const Attributes& attributes, Picks& picks);
/// For GatherElements and ScatterElements.
void pickElements(const Operands& operands, const Attributes& attributes, Picks& picks);
/// For GatherND and ScatterND.
void pickSlices(const Operands& operands, const Attributes& attributes, Picks& picks);
/// For ReverseSequence.
void pickReversed(const Operands& operands, const Attributes& attributes, Picks& picks);
/// For TensorScatter.
void pickCacheRows(const Operands& operands, const Attributes& attributes, Picks& picks);

}  // namespace heddle::cpu
