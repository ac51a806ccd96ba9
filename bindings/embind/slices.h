// Lets JavaScript work on a job for a time, and give its event loop a turn in between.
#pragma once

#include <functional>

#include "base/job.h"
#include "runtime/kernel.h"

namespace heddle::js {

/// Works for about `milliseconds`, or if that is 0, to the end, unless `mustPause` says so before.
/// Tells whether no piece is left.
template <class Result>
bool workOn(Job<Result>& job, double milliseconds,
            const std::function<bool()>& mustPause = nullptr) {
  TimeSlice slice = milliseconds > 0 ? TimeSlice(milliseconds) : TimeSlice();
  while (job.advance()) {
    if (slice.spend(TimeSlice::kWorkBetweenClockReads) || (mustPause && mustPause())) return false;
  }
  return true;
}

}  // namespace heddle::js
