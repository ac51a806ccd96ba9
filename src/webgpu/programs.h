// Prints elementwise nodes and fused programs as WGSL.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "webgpu/device/device.h"

namespace heddle::webgpu {

struct PrintedProgram {
  /// The operands that it reads, broadcast to the result, as `term0`, `term1` and so on.
  std::vector<size_t> terms;
  /// The bits of the floats that it reads from the uniforms.
  std::vector<uint32_t> constants;
  /// Statements that return an element. In an epilogue, `x` is the node's own result.
  std::string code;
};

/// The program of an elementwise node, or the epilogue of any other node.
/// Absent if there is none, or if the library lacks a function for these dtypes.
std::optional<PrintedProgram> printProgram(const Graph& graph, const Node& node,
                                           const ShaderLibrary& library);

}  // namespace heddle::webgpu
