// Copies pieces of an input line into the patches of a convolution, one patch for each pixel.
#pragma once

#include <cstddef>
#include <cstdint>

namespace heddle::cpu {

/// Runs are copied in whole vectors, so each may overwrite this many elements after its end.
inline constexpr size_t kPatchSlack = 3;

/// Runs of a line, in elements. Where they reach outside it they are zero.
struct PatchRuns {
  const float* line = nullptr;
  size_t lineLength = 0;
  /// Where the first starts, and how far it is from each to the next.
  int64_t start = 0;
  int64_t step = 0;
  size_t length = 0;
  size_t count = 0;
};

void copyPatchRuns(const PatchRuns& runs, float* patches, size_t patchStride);

}  // namespace heddle::cpu
