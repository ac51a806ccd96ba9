// Elementwise fusion: a connected group of elementwise nodes becomes one small program, which runs
// alone or as the epilogue of the node before it. The CPU interprets a program, and a GPU prints
// it.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "graph/graph.h"
#include "passes/fuse/opcode.h"

namespace heddle {

/// Computes one element of a float32 result from the same element of each operand, after
/// broadcasting. Operands and intermediate values are float32 or bool, and constants are float32.
struct ElementwiseProgram {
  struct Argument {
    enum class Kind : uint8_t { Operand, Constant, Instruction };
    Kind kind;
    /// The position among the operands, constants or instructions. An instruction can read only
    /// instructions that come before it.
    uint32_t index;
  };

  struct Instruction {
    Opcode opcode;
    std::vector<Argument> arguments;
  };

  /// No node that holds a program has more operands than this, so that with its result it fits the
  /// storage buffers that every WebGPU device offers.
  static constexpr size_t kMaxOperands = 7;
  static constexpr size_t kMaxInstructions = 32;

  /// A node keeps its program among its attributes.
  static bool isIn(const Attributes& attributes) { return attributes.has("program"); }
  static ElementwiseProgram from(const Attributes& attributes);
  void addTo(Attributes& attributes) const;

  std::vector<float> constants;
  /// The last instruction gives the result.
  std::vector<Instruction> instructions;
};

/// The operator that runs a program as a step of its own. Its operands are the program's operands.
inline constexpr std::string_view kFusedElementwise = "FusedElementwise";
const OpRef& fusedElementwiseOp();

/// Says whether a backend's node can run a program on its own result, as an epilogue. If so, gives
/// the position from which the node accepts any further operands; otherwise 0.
///
/// The program's operand 0 is the node's own result, and its operand `k` is the node's operand
/// `position + k - 1`. Those are proved to broadcast to the result, so the shape rule ignores them.
using EpiloguePosition = FunctionRef<size_t(const Node&)>;

/// Makes a kFusedElementwise node of each group of two or more nodes, and an epilogue of each group
/// that follows a node which takes one. Nothing is computed twice.
Graph fuseElementwise(Graph graph, const EpiloguePosition& epiloguePosition);

}  // namespace heddle
