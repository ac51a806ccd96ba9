// Lets the kernels of MatMulNBits compute ops::kExpertProduct too.
#pragma once

#include "ops/contrib/expert_product.h"
#include "runtime/kernel.h"

namespace heddle::cpu {

/// Adjacent rows that have the same expert. A product without experts has the one expert 0.
struct ExpertRun {
  /// The longest run that starts at `first` and ends by `limit`.
  ExpertRun(const Operands& operands, size_t first, size_t limit) : row(first), end(limit) {
    if (!operands.has(ops::kExpertOfRow)) return;
    const int64_t* experts = operands.in(ops::kExpertOfRow).data<int64_t>();
    expert = static_cast<size_t>(experts[first]);
    for (end = first + 1; end < limit && experts[end] == experts[first];) ++end;
  }

  size_t rows() const { return end - row; }

  size_t row;
  size_t end;
  size_t expert = 0;
};

}  // namespace heddle::cpu
