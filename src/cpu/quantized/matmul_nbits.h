// MatMulNBits with constant weights of 4 or 8 bits, which are packed and stay that narrow.
// The same kernel serves ops::kExpertProduct.
#pragma once

#include "runtime/backend.h"

namespace heddle::cpu {

/// It leaves 2 bits, weights that are computed, real zero points and g_idx to a later entry.
void addPackedNBitsKernel(KernelTable& table);

}  // namespace heddle::cpu
