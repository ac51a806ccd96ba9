// One executor's values and kernels, kept bound to the shapes of its inputs. A step is bound again
// only if one of its operands has changed.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "base/error.h"
#include "runtime/plan.h"
#include "runtime/shape_binder.h"
#include "runtime/slots.h"

namespace heddle {

class Frame {
 public:
  explicit Frame(const Plan& plan);

  Datum& value(ValueId id) { return values_[id]; }
  Operands operandsOf(size_t step) const;
  /// Null for a view, and for a step whose results are all empty.
  Kernel* kernelToRun(size_t step) const {
    return steps_[step].idle ? nullptr : steps_[step].kernel.get();
  }

  /// Fails if the datum does not fit, naming the input.
  void feed(const Plan::Port& input, const Datum& datum);
  /// Fails if the sizes that are known at that moment do not fit the graph, naming the node.
  void checkSizes(InputConditions::Moment moment);

  /// Gives shapes to the results of the segment that starts at this step, and announces their
  /// sizes. The steps before it must have run.
  void bindSegment(size_t first, Slots& slots);

  /// Takes the shape that a value now has, and fails if that is not what was inferred.
  void acceptResult(ValueId id);

  /// Brings a value up to date, if its elements follow from shapes.
  void refreshContents(ValueId id);

  /// Throws the error again, with the step's node and operands.
  [[noreturn]] void failAt(size_t step, const Error& error) const;

 private:
  struct StepState {
    std::unique_ptr<Kernel> kernel;
    /// The operands, then the results.
    std::vector<Datum*> operands;
    ShapeBinder::Time boundAt = 0;
    /// For the first step of a segment, when all its steps were last bound.
    ShapeBinder::Time segmentBoundAt = 0;
    /// Whether every result is empty, and the kernel has nothing to check.
    bool idle = false;
  };

  void bindStep(size_t index, Slots& slots);
  std::vector<ValueInfo> runShapeRule(const Node& node) const;

  const Plan& plan_;
  ShapeBinder shapes_;
  /// For each moment.
  std::array<ShapeBinder::Time, 2> sizesCheckedAt_{};
  std::vector<Datum> values_;
  std::vector<StepState> steps_;
  /// What the values of Home::Contents borrow. These are overwritten in place, so a nested plan or
  /// a caller that wants to keep one has to copy it.
  std::vector<Tensor> contents_;
};

}  // namespace heddle
