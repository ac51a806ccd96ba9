// The layout of a dispatch's uniforms, in words. It is `Uniforms` in shaders/library/core.wgsl.
#pragma once

#include <cstddef>

namespace heddle::webgpu {

enum UniformWord : size_t {
  /// Of elements or of workgroups.
  kCount = 0,
  /// The number of the dispatch's check, which the device fills in.
  kCheck,
  kLines,
  kLength,
  kLanes,
  kLaneStride,
  /// The device fills these in: the number of the first workgroup, if it has cut a dispatch into
  /// pieces, and that of the round, if it repeats one.
  kFirstGroup,
  kRound,
  kParameters = 8,
  /// Those of the epilogue.
  kConstants = kParameters + 48,
  /// Four words for each view, and then for each of their axes.
  kViews = kConstants + 32,
  kAxes = kViews + 4 * 12,
};

}  // namespace heddle::webgpu
