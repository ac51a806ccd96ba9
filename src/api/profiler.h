// Times each step of a session's usual run. The run makes no assignments, and leaves the state as
// it was.
#pragma once

#include <chrono>
#include <vector>

#include "api/session.h"
#include "webgpu/device/device.h"

namespace heddle {

class Profiler final : private StepObserver {
 public:
  /// Selects and starts the run. The caller has the session abandon it afterwards.
  Profiler(Session& session, const NamedData& feeds);

  /// Goes on until the run is Done or Waiting.
  Status resume();

  /// For a run that is Done: its steps at every depth, in the order in which they first began. A
  /// step on the GPU has the time of its dispatches added to that of recording them, if the device
  /// has timestamps.
  std::vector<TimedStep> steps() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    TimedStep step;
    size_t parent = 0;
    /// False for a step that only hands its node to the CPU as a small plan. It stays one step.
    bool showsInside = true;
    /// The entries of the steps inside, by their positions. Several may share a position, since an
    /// If has two plans, and a deferred node has one for each kind of operands.
    std::vector<std::vector<size_t>> inside;
  };

  void enter(const Step& step, size_t index) override;
  void leave() override;
  /// The entry for a step inside the current one. It is added when the step first runs.
  size_t entryFor(const Step& step, size_t index);
  /// Gives the current entry the time and the dispatches since the last call.
  void charge();

  Session& session_;
  /// The first stands for the run as a whole.
  std::vector<Entry> entries_ = std::vector<Entry>(1);
  size_t current_ = 0;
  /// How many steps are under way inside a current entry that does not show them.
  size_t hidden_ = 0;
  /// The entry of each dispatch that has been timed.
  std::vector<size_t> dispatchers_;
  Clock::time_point lastCharge_;
  TimeSlice endless_;
  webgpu::Timings timings_;
};

}  // namespace heddle
