#include "api/profiler.h"

#include <algorithm>
#include <utility>

#include "base/finally.h"
#include "graph/op_def.h"

namespace heddle {

Profiler::Profiler(Session& session, const NamedData& feeds) : session_(session) {
  session.start(feeds, session.defaultOutputs());
  endless_.observer = this;
}

Status Profiler::resume() {
  webgpu::Device* gpu = session_.gpu_.get();
  Status status = Status::Yield;
  {
    if (gpu != nullptr) gpu->timeInto(&timings_);
    const Finally stopTiming([gpu] {
      if (gpu != nullptr) gpu->timeInto(nullptr);
    });
    lastCharge_ = Clock::now();
    while (status == Status::Yield) status = session_.executor().resume(endless_);
  }
  for (Tensor& stamps : timings_.stamps) {
    if (!stamps.fetch()) status = Status::Waiting;
  }
  return gpu != nullptr && gpu->isBusy() ? Status::Waiting : status;
}

void Profiler::enter(const Step& step, size_t index) {
  if (!entries_[current_].showsInside) {
    ++hidden_;
    return;
  }
  charge();
  current_ = entryFor(step, index);
}

void Profiler::leave() {
  if (hidden_ > 0) {
    --hidden_;
    return;
  }
  charge();
  const Entry& left = entries_[current_];
  current_ = left.parent;
  entries_[current_].step.onGpu &= left.step.onGpu;
}

size_t Profiler::entryFor(const Step& step, size_t index) {
  const Node& node = step.node;
  std::vector<std::vector<size_t>>& inside = entries_[current_].inside;
  if (index == inside.size()) inside.emplace_back();
  // A step's address would not do, since a deferred node frees its older plans.
  for (const size_t id : inside[index]) {
    if (entries_[id].step.name == node.name && entries_[id].step.op == node.op->name) return id;
  }
  inside[index].push_back(entries_.size());
  entries_.push_back(
      {.step = {node.name, node.op->name, 0, session_.gpu_ != nullptr},
       .parent = current_,
       .showsInside = !step.bodies.empty() || node.resolution == Resolution::Deferred});
  return entries_.size() - 1;
}

void Profiler::charge() {
  TimedStep& step = entries_[current_].step;
  const Clock::time_point before = std::exchange(lastCharge_, Clock::now());
  step.milliseconds += std::chrono::duration<double, std::milli>(lastCharge_ - before).count();
  if (std::exchange(endless_.usedHost, false)) step.onGpu = false;
  while (dispatchers_.size() < timings_.dispatches) dispatchers_.push_back(current_);
}

std::vector<TimedStep> Profiler::steps() const {
  std::vector<TimedStep> steps;
  for (size_t id = 1; id < entries_.size(); ++id) steps.push_back(entries_[id].step);
  size_t dispatch = 0;
  for (const Tensor& stamps : timings_.stamps) {
    for (size_t i = 0; i < stamps.size(); i += 2) {
      // A device may reset its clock between the two.
      const int64_t nanoseconds = std::max<int64_t>(stamps.intAt(i + 1) - stamps.intAt(i), 0);
      steps[dispatchers_[dispatch++] - 1].milliseconds += static_cast<double>(nanoseconds) * 1e-6;
    }
  }
  return steps;
}

std::vector<TimedStep> Session::profile(const NamedData& feeds) {
  const Finally end([this] { abandon(); });
  Profiler profiler(*this, feeds);
  if (profiler.resume() != Status::Done) failToWait();
  return profiler.steps();
}

}  // namespace heddle
