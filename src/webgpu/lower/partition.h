// Decides which nodes the GPU computes, and fuses them.
#pragma once

#include <string_view>

#include "graph/graph.h"
#include "webgpu/device/device.h"

namespace heddle::webgpu {

/// Stands before the GPU's readers of a value that may be on the host.
inline constexpr std::string_view kUpload = "Upload";

/// Gives the GPU's nodes operators that are kOnDevice. The way back needs no node, since the
/// executor fetches what a step of the host reads.
Graph partition(Graph graph, bool optimize, const ShaderLibrary& library);

}  // namespace heddle::webgpu
