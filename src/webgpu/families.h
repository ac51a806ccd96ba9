// The operators that have shaders, in a table for each family.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "webgpu/launch.h"

namespace heddle::webgpu {

// Common conditions for Shaded::accepts.

/// Whether the first operand's elements are numbers or bools that fill whole bytes.
bool isMovable(const Graph& graph, const Node& node);
/// Whether the first operand is float32.
bool readsFloat32(const Graph& graph, const Node& node);
/// Whether the first operand and the first result are float32.
bool isFloat32(const Graph& graph, const Node& node);

/// A row of a family's table: how the GPU computes some operators.
struct Shaded {
  /// The names of the operators, separated by spaces.
  std::string_view operators;
  /// Turns a node's shapes into dispatches.
  void (*plan)(Launch&);
  /// The operands whose elements the shape rule or the planner reads, by their names in the
  /// operator's signature, separated by spaces. They are not uploaded.
  std::string_view hostOperands;
  /// Whether this row can compute a node.
  bool (*accepts)(const Graph&, const Node&) = isFloat32;
  /// Whether an elementwise program can be fused after the operator. The shader must then store
  /// each element of the first result exactly once.
  bool takesEpilogue = false;
};

bool isHostOperand(const Shaded& shaded, const Node& node, size_t input);

/// The GPU's counterpart of an operator, which has the same name. If the row takes an epilogue, the
/// counterpart accepts the epilogue's terms after the operator's own operands.
OpDef deviceOp(OpDef op, const Shaded& shaded);

/// The position of the first term among a node's operands, or 0 if the node takes no epilogue.
size_t firstTerm(const Node& node);

std::span<const Shaded> attentionShaders();
std::span<const Shaded> byteProductShaders();
std::span<const Shaded> cacheShaders();
std::span<const Shaded> convolutionShaders();
std::span<const Shaded> indexingShaders();
std::span<const Shaded> movementShaders();
std::span<const Shaded> productShaders();
std::span<const Shaded> quantizationShaders();
std::span<const Shaded> recurrentShaders();
std::span<const Shaded> reductionShaders();
std::span<const Shaded> samplingShaders();
std::span<const Shaded> selectionShaders();
std::span<const Shaded> tokenShaders();
std::span<const Shaded> windowShaders();

/// The first row that can compute a node, or null.
const Shaded* findShaded(const Graph& graph, const Node& node, const ShaderLibrary& library);

/// The dtype in which a node computes with one of its operands or results. It is float32 for a
/// value that the GPU only stores as float16.
DType computedDtype(const Graph& graph, const Node& node, ValueId id);

/// Copies an operand to the start of a result.
void planCopy(Launch& launch, Slot input, Slot output);
inline void planCopy(Launch& launch) { planCopy(launch, 0, launch.result()); }

}  // namespace heddle::webgpu
