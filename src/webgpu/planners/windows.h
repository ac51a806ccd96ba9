// What convolutions and pools share. Channels stay first, so neighbouring threads take neighbouring
// pixels and no layout is converted.
#pragma once

#include <span>
#include <vector>

#include "ops/nn/window.h"
#include "webgpu/launch.h"

namespace heddle::webgpu {

inline constexpr size_t kMaxSpatialAxes = 3;

inline std::span<const int64_t> spatial(const Tensor& tensor) {
  return std::span(tensor.shape()).subspan(2);
}

/// Adds `Window`, of shaders/library/window.wgsl.
void describeWindow(Dispatch& dispatch, std::vector<ops::WindowAxis> axes);

/// For `accepts`: float32, with at most kMaxSpatialAxes.
bool hasFewAxes(const Graph& graph, const Node& node);

}  // namespace heddle::webgpu
