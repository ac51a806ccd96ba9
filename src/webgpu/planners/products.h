// Products of stacks of strided float matrices, which pointwise convolutions are too.
#pragma once

#include "ops/tensor/strided_view.h"
#include "webgpu/planners/tiles.h"

namespace heddle::webgpu {

struct Matrices {
  /// [stack..., rows, depth] and [stack..., depth, columns], of one rank. The stacks broadcast.
  ops::StridedView left;
  ops::StridedView right;
  /// Whether the last axis is the contiguous one.
  bool isLeftRowMajor = true;
  bool isRightRowMajor = true;
  /// For each matrix of the result, where the biases of its rows start.
  ops::StridedView biasStarts;
};

/// The function of library/ for a gated product, or nothing.
std::string gateFunction(const Launch& launch);

/// `reads` has the two factors, and the biases of the rows.
void planMatrices(Launch& launch, Slots reads, const Matrices& matrices);

}  // namespace heddle::webgpu
