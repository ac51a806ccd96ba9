// Runs a plan. With the shapes of the last run, it looks nothing up, and allocates only large
// values and outputs that the caller still holds; with new shapes, it binds again only the steps
// whose operands changed.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/plan.h"

namespace heddle {

/// Drops what a datum owns, and keeps the memory of its shape for the next that is copied into it.
void releaseElements(Datum& datum);
void releaseElements(std::span<Datum> data);

class Executor {
 public:
  explicit Executor(std::shared_ptr<const Plan> plan);
  /// A copy shares the plan, and starts with no memory and no run of its own.
  Executor(const Executor& other) : Executor(other.plan_) {}
  Executor& operator=(const Executor&) = delete;
  ~Executor();

  const Plan& plan() const { return *plan_; }

  /// Begins a run, abandoning any other. There is one datum for each of the plan's inputs; what it
  /// borrows must stay until the run ends. Fails if one does not fit, naming it.
  void start(std::span<const Datum> inputs);

  /// Goes on with the run. If it fails, the error names the node, and the run is abandoned.
  Status resume(TimeSlice& slice);

  /// Tensor::fetch, for an output of a run that is Done.
  bool fetchOutput(size_t index);

  /// Replaces `outputs` by those of a run that is Done, reusing the memory of their shapes. They
  /// borrow nothing, and no later run changes them, but they may share elements with each other,
  /// with inputs and with constants.
  void collect(std::vector<Datum>& outputs);

  /// Ends a run that was collected, and makes its assignments. This cannot fail.
  void commit();

  /// Both of those. The run ends even if it fails.
  std::vector<Datum> finish();

  /// Ends a run wherever it is.
  void abandon();

  /// A whole run, which cannot wait for a device.
  std::vector<Datum> run(std::span<const Datum> inputs);

 private:
  class State;

  std::shared_ptr<const Plan> plan_;
  std::unique_ptr<State> state_;
};

}  // namespace heddle
