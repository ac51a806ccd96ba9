// How shaders find the rows of attention's operands; see shaders/library/heads.wgsl.
#pragma once

#include "ops/nn/head_view.h"
#include "webgpu/launch.h"

namespace heddle::webgpu {

inline int64_t wide(size_t value) { return static_cast<int64_t>(value); }

/// Adds a vec4u for `headRow`.
inline void describeHeads(Dispatch& dispatch, const ops::StridedHeads& rows) {
  dispatch.parameters(
      {wide(rows.batchStride), wide(rows.headStride), wide(rows.rowStride), wide(rows.offset)});
}

/// Every stride and offset is a number of whole rows.
inline bool holdsQuads(const ops::StridedHeads& rows) { return rows.size % 4 == 0; }

}  // namespace heddle::webgpu
