// Times each step of a session's usual run. The run makes no assignments, and leaves the state as
// it was.
#pragma once

#include <vector>

#include "api/session.h"
#include "webgpu/device/device.h"

namespace heddle {

class Profiler {
 public:
  /// Selects and starts the run. The caller has the session abandon it afterwards.
  Profiler(Session& session, const NamedData& feeds);

  /// Goes on until the run is Done or Waiting.
  Status resume();

  /// For a run that is Done. A step on the GPU has the time of its dispatches added to that of
  /// recording them, if the device has timestamps.
  std::vector<TimedStep> steps() const;

 private:
  Session& session_;
  std::vector<TimedStep> steps_;
  /// For each step, how many dispatches had been timed at its end.
  std::vector<size_t> dispatches_;
  /// The step that is under way.
  TimedStep current_;
  TimeSlice endless_;
  webgpu::Timings timings_;
};

}  // namespace heddle
