// A kernel computes one node. It is created when a graph is compiled (packing its weights), bound
// when its operands' shapes change (choosing its loops), and run.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "base/tensor.h"

namespace heddle {

enum class Status : uint8_t {
  Done,
  /// The time is up. Call again to go on.
  Yield,
  /// A device is at work. Call again when it has finished.
  Waiting,
};

/// Where a kernel works.
enum class Place : uint8_t {
  Host,
  /// Its results are bound like any others, but run() provides their memory, with setOutput.
  Device,
  /// Wherever the steps of the plans that it runs do.
  Nested,
};

struct Step;

/// Follows a run through its steps, and through those of the plans that they run. The calls come in
/// nested pairs until the run fails. A step that pauses is left, and entered again when it goes on.
class StepObserver {
 public:
  /// `index` is the step's position in its plan.
  virtual void enter(const Step& step, size_t index) = 0;
  virtual void leave() = 0;

 protected:
  ~StepObserver() = default;
};

/// How long a run may keep the thread before it yields.
class TimeSlice {
 public:
  /// About a millisecond of work, counted in multiply-adds or elements moved.
  static constexpr uint64_t kWorkBetweenClockReads = uint64_t{1} << 22;

  /// A slice that never ends, and never reads the clock.
  TimeSlice() = default;
  explicit TimeSlice(double milliseconds);

  /// A slice that never reads the clock, and ends before it would do more than this much work.
  static TimeSlice ofWork(uint64_t work) {
    TimeSlice slice;
    slice.allowance_ = work;
    return slice;
  }

  bool endless() const { return deadline_ == 0; }

  /// Accounts for work done, and tells whether the time is up.
  bool spend(uint64_t work);

  /// Takes the work of some tiles from a slice that is one of work. If that is false, they are not
  /// begun.
  bool reserve(uint64_t tiles, uint64_t tileCost) {
    if (allowance_ == UINT64_MAX) return true;
    if (tiles > allowance_ / tileCost) return false;
    allowance_ -= tiles * tileCost;
    return true;
  }
  uint64_t allowance() const { return allowance_; }

  /// Set whenever a kernel runs on the host, at any depth. A profile reads and clears it.
  bool usedHost = false;
  /// Null unless the run is being profiled.
  StepObserver* observer = nullptr;

 private:
  int64_t deadline_ = 0;
  uint64_t work_ = 0;
  uint64_t allowance_ = UINT64_MAX;
  bool over_ = false;
};

/// A node's operands and results, as the executor holds them.
class Operands {
 public:
  /// Omitted ones are null.
  Operands(std::span<Datum* const> inputs, std::span<Datum* const> outputs,
           std::span<const uint8_t> ends = {})
      : inputs_(inputs), outputs_(outputs), ends_(ends) {}

  size_t inputCount() const { return inputs_.size(); }
  size_t outputCount() const { return outputs_.size(); }
  bool has(size_t input) const { return input < inputs_.size() && inputs_[input] != nullptr; }

  const Tensor& in(size_t input = 0) const { return inputs_[input]->tensor; }
  const Tensor& out(size_t output = 0) const { return outputs_[output]->tensor; }

  /// An operand of any kind. It is borrowed: a kernel that keeps it takes owned().
  const Datum& datum(size_t input) const { return *inputs_[input]; }

  /// An operand that this run has no further use for, and that the kernel may therefore empty;
  /// otherwise null. Others may still hold its elements.
  Datum* spent(size_t input) const {
    return input < ends_.size() && ends_[input] != 0 ? inputs_[input] : nullptr;
  }

  /// For kernels that allocate their results. Ignores a result that the node does not have.
  void setOutput(size_t output, Datum datum) const {
    if (output < outputs_.size()) *outputs_[output] = std::move(datum);
  }

 private:
  std::span<Datum* const> inputs_;
  std::span<Datum* const> outputs_;
  std::span<const uint8_t> ends_;
};

/// Each executor has its own copy of a kernel, so packed weights are held in shared Tensors.
class Kernel {
 public:
  Kernel() = default;
  Kernel(const Kernel&) = default;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  /// Whether run() allocates the results and calls setOutput: for sizes that depend on data, for
  /// new strings, and for sequences. Otherwise the results have shapes in bind() and memory in
  /// run(), and neither is called if every result is empty. The result of an elementwise operator
  /// may be the very memory of an operand of the same shape and width.
  virtual bool allocatesResults() const { return false; }

  /// Whether it is bound and run even if every result is empty, to check its operands.
  virtual bool runsWhenEmpty() const { return false; }

  /// Whether, as it is bound, the kernel starts by copying its first operand to the start of its
  /// one result. The result may then be the very memory of that operand, and the copy is to be
  /// skipped.
  virtual bool buildsOnFirstOperand() const { return false; }

  virtual Place place() const { return Place::Host; }

  /// Whether the executor must fetch this operand, if it is on a device.
  virtual bool readsOnHost(size_t /*input*/) const { return true; }

  /// Called before run() if a shape has changed, or a value that the shape rule reads. Of the
  /// operands' elements, only those and the constants may be read here. The shapes have passed the
  /// rule. Not called for a kernel that allocates its results.
  virtual void bind(const Operands& /*operands*/) {}

  /// Does the work, or part of it. Until it returns Done, it is called again with the same
  /// operands.
  virtual Status run(const Operands& operands, TimeSlice& slice) = 0;

  /// Forgets a run that was interrupted, so that the next starts from the beginning.
  virtual void reset() {}
};

/// Makes the copies of a compiled kernel.
using KernelFactory = std::function<std::unique_ptr<Kernel>()>;

using KernelCopier = std::unique_ptr<Kernel> (*)(const Kernel&);
KernelFactory copiesOf(const Kernel& prototype, KernelCopier copy);

template <class K>
KernelFactory copiesOf(const K& prototype) {
  return copiesOf(prototype, [](const Kernel& kernel) -> std::unique_ptr<Kernel> {
    return std::make_unique<K>(static_cast<const K&>(kernel));
  });
}

}  // namespace heddle
