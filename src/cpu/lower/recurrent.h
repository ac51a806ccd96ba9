// Splits RNN, GRU and LSTM into one matrix product for all steps and directions, and a recurrence.
#pragma once

#include <string_view>

#include "graph/graph.h"

namespace heddle::cpu {

/// The part of a recurrent layer that goes step by step. Time is the first axis.
struct Recurrence {
  static constexpr std::string_view kName = "Recurrence";

  /// The attribute `cell`. The attribute `reverse` says that a lone direction runs backwards.
  enum class Cell : uint8_t { Simple, Gated, GatedResetAfterProduct, Memory };

  enum Operand : uint8_t {
    /// The inputs times W, plus the biases, as [steps, batch, directions * gates * hidden].
    kProjected,
    kWeights,
    /// [directions, hidden]: the bias that GatedResetAfterProduct resets with its product.
    kCandidateBias,
    kLengths,
    kInitialStates,
  };
};

/// Whether a recurrent node is of float32, has weights of known sizes, and has the usual cell: the
/// default activations, and neither a clip, peepholes nor a coupled forget gate.
bool hasRecurrenceKernel(const Graph& graph, const Node& node);

Graph lowerRecurrent(Graph graph);

}  // namespace heddle::cpu
