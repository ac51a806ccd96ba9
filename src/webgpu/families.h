// The operators that have shaders, in a table for each family.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "webgpu/launch.h"

namespace heddle::webgpu {

struct Shaded {
  /// Separated by spaces.
  std::string_view operators;
  void (*plan)(Launch&);
  /// A bit for each operand that the shape rule or the planner reads. These are not uploaded.
  uint8_t hostOperands = 0;
  /// Without it, the first operand and the first result must be float32.
  bool (*accepts)(const Graph&, const Node&) = nullptr;
  /// For an operator that takes an epilogue, its signature with `terms*:any` as the last operand.
  /// Its shader must store each element of the first result once.
  std::string_view withEpilogue;
  /// The position of `terms`.
  uint8_t epiloguePosition = 0;
};

inline bool isHostOperand(const Shaded& shaded, size_t input) {
  return input < 8 && (shaded.hostOperands >> input & 1) != 0;
}

std::span<const Shaded> attentionShaders();
std::span<const Shaded> byteProductShaders();
std::span<const Shaded> cacheShaders();
std::span<const Shaded> convolutionShaders();
std::span<const Shaded> indexingShaders();
std::span<const Shaded> movementShaders();
std::span<const Shaded> productShaders();
std::span<const Shaded> quantizationShaders();
std::span<const Shaded> reductionShaders();
std::span<const Shaded> samplingShaders();
std::span<const Shaded> selectionShaders();
std::span<const Shaded> windowShaders();

/// The entry that can compute a node, or null.
const Shaded* findShaded(const Graph& graph, const Node& node, const ShaderLibrary& library);

/// The dtype in which a node computes with one of its operands or results, which for a node of the
/// GPU may be stored narrower.
DType computedDtype(const Graph& graph, const Node& node, ValueId id);

/// For `accepts`: the first operand's elements are whole bytes, and no strings.
bool isMovable(const Graph& graph, const Node& node);
bool readsFloat32(const Graph& graph, const Node& node);
bool isFloat32(const Graph& graph, const Node& node);

/// Copies an operand to the start of a result.
Dispatch& planCopy(Launch& launch, Slot input, Slot output);
inline Dispatch& planCopy(Launch& launch) { return planCopy(launch, 0, launch.result()); }

}  // namespace heddle::webgpu
