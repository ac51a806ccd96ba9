#include "cpu/micro/conv/patches.h"

#include "cpu/micro/simd.h"

namespace heddle::cpu {

using simd::kLanes;
static_assert(kPatchSlack == kLanes - 1);

void copyPatchRuns(const PatchRuns& runs, float* patches, size_t patchStride) {
  const auto [line, lineLength, start, step, length, count] = runs;
  const size_t vectors = (length + kPatchSlack) / kLanes;
  const int64_t lastWhole =
      static_cast<int64_t>(lineLength) - static_cast<int64_t>(vectors * kLanes);
  int64_t at = start;
  for (size_t done = 0; done < count;) {
    if (at < 0 || at > lastWhole) {
      for (size_t i = 0; i < length; ++i) {
        const auto element = static_cast<uint64_t>(at) + i;
        patches[done * patchStride + i] = element < lineLength ? line[element] : 0;
      }
      at += step;
      ++done;
      continue;
    }
    const auto fitting = static_cast<size_t>((lastWhole - at) / step + 1);
    const size_t inside = fitting < count - done ? fitting : count - done;
    for (size_t vector = 0; vector < vectors; ++vector) {
      const float* from = line + at + vector * kLanes;
      float* to = patches + done * patchStride + vector * kLanes;
#pragma unroll 2
      for (size_t i = 0; i < inside; ++i) {
        simd::store(to + i * patchStride, simd::load(from + i * static_cast<size_t>(step)));
      }
    }
    at += static_cast<int64_t>(inside) * step;
    done += inside;
  }
}

}  // namespace heddle::cpu
