// Runs a fused elementwise program. The result is cut into strips, and each instruction is one SIMD
// loop over a strip, so intermediate values never leave the first-level cache.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/micro/element_loops.h"
#include "passes/fuse/elementwise_program.h"
#include "runtime/kernel.h"

namespace heddle::cpu {

class ProgramRunner {
 public:
  /// Rows of adjacent elements of the result, from the element at `first`.
  struct Block {
    size_t first = 0;
    size_t columns = 0;
    size_t rows = 1;
    size_t stride = 0;
  };

  /// `position` is that of an epilogue's further operands, and 0 for a program alone.
  ProgramRunner(const ElementwiseProgram& program, size_t position);

  size_t instructionCount() const { return steps_.size(); }

  /// `elements` is where the block's first element lies. Any thread may call this.
  void run(const Operands& operands, float* elements, Block block) const;

 private:
  /// A strip is known by its slot: the operands come first, then the result, the buffers and the
  /// constants.
  using Slot = uint8_t;

  struct Step {
    ElementLoop loop;
    std::array<Slot, kMaxArguments> arguments;
    Slot result;
  };

  std::vector<Step> steps_;
  size_t position_;
  size_t operandCount_ = 0;
  /// For intermediate values.
  size_t bufferCount_ = 0;
  size_t stripLength_ = 0;
  /// A strip for each.
  Tensor constants_;
};

}  // namespace heddle::cpu
