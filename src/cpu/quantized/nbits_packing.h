// Lays the constant operands of MatMulNBits out as the panels of cpu/micro/block_gemm.h.
#pragma once

#include "cpu/micro/block_gemm.h"
#include "runtime/backend.h"

namespace heddle::cpu {

struct NBits {
  enum Input : uint8_t { A, B, Scales, ZeroPoints, BlockOf, Bias };
};

/// Panels that have only their sizes, from the attributes of a MatMulNBits.
QuantizedPanels panelSizes(const Attributes& attributes);

/// Completes `panels`, which has its sizes, and gives the tensor that it then points into. There
/// are `columns` in all, those of every expert included. The operands stand `offset` places later
/// than they do in MatMulNBits.
Tensor packQuantizedPanels(KernelRequest& request, size_t offset, size_t columns,
                           QuantizedPanels& panels);

}  // namespace heddle::cpu
