#include "runtime/executor.h"

#include <utility>

#include "runtime/frame.h"
#include "runtime/slots.h"

namespace heddle {
namespace {

using Home = PlanValue::Home;

/// What a step costs before it does anything, so that a loop of trivial steps still yields.
constexpr uint64_t kStepWork = 1024;

}  // namespace

void releaseElements(Datum& datum) {
  datum.tensor.setData(nullptr);
  datum.sequence.reset();
}

void releaseElements(std::span<Datum> data) {
  for (Datum& datum : data) releaseElements(datum);
}

class Executor::State {
 public:
  explicit State(const Plan& plan);

  void start(std::span<const Datum> inputs);
  Status resume(TimeSlice& slice);
  bool fetch(std::span<const ValueId> ids);
  void collect(std::vector<Datum>& outputs);
  void commit();
  void abandon();

 private:
  /// Fetches a step's operands, and binds its segment. False if it has to wait for a device.
  bool prepare(size_t index);
  Status runStep(size_t index, TimeSlice& slice);
  void handOverOperand(size_t index);
  void share(ValueId id, Datum& output);

  const Plan& plan_;
  Frame frame_;
  Slots slots_;
  /// The values that hold on to memory which belongs to one run.
  std::vector<ValueId> transient_;
  /// For each assignment, Variable::writes() when the run began.
  std::vector<uint64_t> writesAtStart_;
  /// Their results, once the run is collected.
  std::vector<Datum> assigned_;
  bool running_ = false;
  size_t next_ = 0;
  /// Whether the step at next_ has begun.
  bool midStep_ = false;
};

Executor::State::State(const Plan& plan) : plan_(plan), frame_(plan), slots_(plan.slotCount) {
  for (ValueId id = 0; id < plan.values.size(); ++id) {
    if (plan.values[id].home == Home::Unused) continue;
    const Home home = plan.values[plan.values[id].base].home;
    if (home == Home::Input || home == Home::Variable || home == Home::Kernel)
      transient_.push_back(id);
  }
}

void Executor::State::start(std::span<const Datum> inputs) {
  abandon();
  if (inputs.size() != plan_.inputs.size()) {
    fail(ErrorCode::InvalidArgument, "expected ", plan_.inputs.size(), " inputs, not ",
         inputs.size());
  }
  try {
    for (size_t i = 0; i < inputs.size(); ++i) frame_.feed(plan_.inputs[i], inputs[i]);
    frame_.checkSizes(InputConditions::Moment::BeforeRun);
  } catch (...) {
    abandon();
    throw;
  }
  for (const ValueId id : transient_) {
    if (const VariableRef& variable = plan_.values[id].variable)
      frame_.value(id).tensor = variable->value();
  }
  writesAtStart_.clear();
  for (const Assignment& assignment : plan_.assignments)
    writesAtStart_.push_back(assignment.variable->writes());
  running_ = true;
}

Status Executor::State::resume(TimeSlice& slice) {
  try {
    while (next_ < plan_.steps.size()) {
      if (slice.observer != nullptr) slice.observer->enter(plan_.steps[next_], next_);
      const Status status = prepare(next_) ? runStep(next_, slice) : Status::Waiting;
      if (slice.observer != nullptr) slice.observer->leave();
      if (status != Status::Done) return status;
      ++next_;
      if (slice.spend(kStepWork) && next_ < plan_.steps.size()) return Status::Yield;
    }
    frame_.checkSizes(InputConditions::Moment::AfterRun);
  } catch (...) {
    abandon();
    throw;
  }
  return Status::Done;
}

bool Executor::State::fetch(std::span<const ValueId> ids) {
  // All are asked for before any is waited for.
  bool fetched = true;
  for (const ValueId id : ids) fetched &= frame_.value(id).tensor.fetch();
  return fetched;
}

bool Executor::State::prepare(size_t index) {
  const Step& step = plan_.steps[index];
  if (!fetch(step.fetches)) return false;
  if (step.startsSegment && !midStep_) frame_.bindSegment(index, slots_);
  return true;
}

Status Executor::State::runStep(size_t index, TimeSlice& slice) try {
  const Step& step = plan_.steps[index];
  if (!step.kernel) {
    const Tensor& viewed = frame_.value(step.node.inputs[0]).tensor;
    frame_.value(step.node.outputs[0])
        .tensor.setData(viewed.data(), viewed.device() != nullptr ? viewed.storage() : nullptr);
  } else if (!step.allocatesResults && step.place == Place::Host && !midStep_) {
    handOverOperand(index);
    for (const ValueId output : step.node.outputs) {
      Tensor& tensor = frame_.value(output).tensor;
      tensor.setData(slots_.provide(plan_.values[output].slot, tensor.bytes()));
    }
  }
  if (Kernel* kernel = frame_.kernelToRun(index)) {
    midStep_ = true;
    slice.usedHost |= step.place == Place::Host;
    const Status status = kernel->run(frame_.operandsOf(index), slice);
    if (status != Status::Done) return status;
    midStep_ = false;
  }
  if (step.allocatesResults) {
    for (const ValueId output : step.node.outputs) frame_.acceptResult(output);
  }
  for (const ValueId id : step.releases) releaseElements(frame_.value(id));
  return Status::Done;
} catch (const Error& error) {
  frame_.failAt(index, error);
}

/// If a step builds on an input that nothing else holds any more, this gives the input's memory to
/// the result's slot. A loop that appends to a tensor or scatters into one then copies nothing.
void Executor::State::handOverOperand(size_t index) {
  const Step& step = plan_.steps[index];
  const Kernel* kernel = frame_.kernelToRun(index);
  if (kernel == nullptr || !kernel->buildsOnFirstOperand() || !step.endsOperand[0]) return;
  const ValueId base = plan_.values[step.node.inputs[0]].base;
  Tensor& operand = frame_.value(base).tensor;
  const std::shared_ptr<Storage>& storage = operand.storage();
  const SlotId slot = plan_.values[step.node.outputs[0]].slot;
  // The slot may still hold what it gave out in the last run.
  if (plan_.values[base].home != Home::Input || operand.dtype() == DType::String ||
      storage.use_count() != (storage == slots_.storage(slot) ? 2 : 1) ||
      operand.data() != storage->data()) {
    return;
  }
  const size_t bytes = frame_.value(step.node.outputs[0]).tensor.bytes();
  if (bytes <= storage->bytes()) {
    slots_.adopt(slot, storage);
    operand.setData(operand.data());
  } else {
    // With room to grow by half, it is seldom copied.
    slots_.adopt(slot, std::make_shared<Storage>(std::max(bytes, bytes + bytes / 2)));
  }
}

void Executor::State::collect(std::vector<Datum>& outputs) {
  outputs.resize(plan_.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) share(plan_.outputs[i].value, outputs[i]);
  assigned_.resize(plan_.assignments.size());
  for (size_t i = 0; i < assigned_.size(); ++i) {
    share(plan_.assignments[i].value, assigned_[i]);
    plan_.assignments[i].variable->expectFits(assigned_[i].tensor);
  }
}

void Executor::State::share(ValueId id, Datum& output) {
  const ValueId baseId = plan_.values[id].base;
  const PlanValue& base = plan_.values[baseId];
  frame_.refreshContents(id);
  output = frame_.value(id);
  if (!output.isTensor()) return;
  Tensor& tensor = output.tensor;
  tensor.setData(tensor.data(), base.home == Home::Slot ? slots_.storage(base.slot)
                                                        : frame_.value(baseId).tensor.storage());
  // Strings may belong to any tensor of this run.
  if (!tensor.storage() || tensor.dtype() == DType::String) tensor = tensor.clone();
}

void Executor::State::commit() {
  for (size_t i = 0; i < assigned_.size(); ++i) {
    const auto& [variable, value] = plan_.assignments[i];
    variable->commit(std::move(assigned_[i].tensor), writesAtStart_[i]);
    // A spare copy of every weight would be too much to keep between runs.
    const PlanValue& base = plan_.values[plan_.values[value].base];
    if (base.home == Home::Slot) slots_.clear(base.slot);
  }
  slots_.releaseLarge();
  running_ = false;
  abandon();
}

void Executor::State::abandon() {
  if (std::exchange(midStep_, false)) frame_.kernelToRun(next_)->reset();
  next_ = 0;
  assigned_.clear();
  for (const ValueId id : transient_) releaseElements(frame_.value(id));
  // A run that ends early may have been far too large. Its sizes must not burden later ones.
  if (std::exchange(running_, false)) slots_.clear();
}

Executor::Executor(std::shared_ptr<const Plan> plan)
    : plan_(std::move(plan)), state_(std::make_unique<State>(*plan_)) {}

Executor::~Executor() = default;

void Executor::start(std::span<const Datum> inputs) { state_->start(inputs); }

Status Executor::resume(TimeSlice& slice) { return state_->resume(slice); }

bool Executor::fetchOutput(size_t index) {
  return state_->fetch({&plan_->outputs[index].value, 1});
}

void Executor::collect(std::vector<Datum>& outputs) { state_->collect(outputs); }

void Executor::commit() { state_->commit(); }

std::vector<Datum> Executor::finish() try {
  std::vector<Datum> outputs;
  collect(outputs);
  commit();
  return outputs;
} catch (...) {
  abandon();
  throw;
}

void Executor::abandon() { state_->abandon(); }

std::vector<Datum> Executor::run(std::span<const Datum> inputs) {
  start(inputs);
  TimeSlice endless;
  bool done = resume(endless) == Status::Done;
  for (size_t i = 0; done && i < plan_->outputs.size(); ++i) done = fetchOutput(i);
  if (!done) {
    abandon();
    failToWait();
  }
  return finish();
}

}  // namespace heddle
