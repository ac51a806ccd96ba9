// The elementwise part of a step of a recurrent layer, for one sequence.
#pragma once

#include <cstddef>

namespace heddle::cpu {

/// All arrays are read and written in whole vectors, so they are padded.
struct CellStep {
  /// The inputs of the first gate. Those of the others follow in ONNX's order.
  float* gates;
  size_t gateStride;
  const float* lastHidden;
  float* hidden;
  size_t units;
};

/// Updates `memory`.
void lstmStep(const CellStep& step, float* memory);

/// Opens a GRU's reset gate, and multiplies it by `x`. The product takes the gate's place.
void applyResetGate(const CellStep& step, const float* x);

/// The rest of a GRU's step, once the input of its candidate is whole.
void gruStep(const CellStep& step);

}  // namespace heddle::cpu
