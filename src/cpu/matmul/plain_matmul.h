// Matrix products of the dtypes other than float32.
#pragma once

#include "runtime/kernel.h"

namespace heddle::cpu {

/// Fails unless the dtype is float64, or an integer of 32 or 64 bits.
KernelFactory plainMatMul(DType dtype);

}  // namespace heddle::cpu
