// The work that a matrix product or a convolution does on its result while that is in cache:
// `clamp(sum + bias + residual)` in the microkernel, and then any elementwise program.
#pragma once

#include <optional>
#include <span>

#include "cpu/common/program_runner.h"
#include "cpu/micro/destination.h"
#include "graph/graph.h"
#include "runtime/kernel.h"

namespace heddle::cpu {

class Epilogue {
 public:
  /// The operands that follow the two factors. The bias has one element for each index of the
  /// result's last axis.
  static constexpr size_t kBias = 2;
  static constexpr size_t kResidual = 3;
  /// The first of the operands that only the program reads.
  static constexpr size_t kProgramOperands = 4;

  /// The attributes with which a product does the work of `node`, if that is a clamp.
  static std::optional<Attributes> attributesFor(const Graph& graph, const Node& node);
  static bool activates(const Attributes& attributes) { return attributes.has("low"); }

  explicit Epilogue(const Attributes& attributes, size_t programOperands = kProgramOperands);

  /// The whole result and a residual of its shape, as rows of `columns` elements.
  Destination destination(const Operands& operands, size_t columns) const;

  /// Runs the program, if there is one, on a block of the result that microkernels have finished.
  void activate(const Operands& operands, const Destination& block, size_t rows,
                size_t columns) const;

  /// The same for elements that lie outside the result. The program has no further operands.
  void activateAside(const Operands& operands, std::span<float> elements) const;

 private:
  float low_ = -Destination::kUnbounded;
  float high_ = Destination::kUnbounded;
  std::optional<ProgramRunner> program_;
};

}  // namespace heddle::cpu
