// The loop over the depth that the microkernels of products share.
#pragma once

#include <cstddef>

namespace heddle::cpu::simd {

/// Goes through a depth of at least one. `addStep` is given each step's number since the last call
/// of `moveOn`, which has to move the pointers on by kSteps steps.
///
/// The loop is unrolled to save the updates of its pointers, which count when another thread
/// shares the core. Yet each step has an exit: given several steps in one block, compilers
/// reorder them into chains that need more registers than there are.
template <size_t kSteps, class Step, class MoveOn>
[[gnu::always_inline]] inline void forEachStep(size_t depth, Step addStep, MoveOn moveOn) {
#pragma nounroll
  for (;; depth -= kSteps) {
#pragma unroll
    for (size_t step = 0; step < kSteps; ++step) {
      [[clang::always_inline]] addStep(step);
      if (depth == step + 1) return;
    }
    moveOn(kSteps);
  }
}

}  // namespace heddle::cpu::simd
