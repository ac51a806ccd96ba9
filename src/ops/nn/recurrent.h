// What a backend's own form of RNN, GRU and LSTM shares with their definitions.
#pragma once

#include "graph/op_call.h"

namespace heddle::ops {

enum RecurrentOperand : uint8_t { kX, kW, kR, kBias, kLengths, kInitialStates, kPeepholes = 7 };

/// Checks the operand `lengths`, and the initial states that follow it, where they are present.
void expectLengthsAndStates(OpCall& call, size_t lengths, const Dim& batch, const Dims& state);

/// Whether a node has the default activations, and no clip, peepholes or coupled forget gate.
bool hasUsualCell(const Node& node);

}  // namespace heddle::ops
