// Lets JavaScript work on a job for a time, and give its event loop a turn in between.
#pragma once

#include "base/job.h"
#include "runtime/kernel.h"

namespace heddle::js {

/// Works for about `milliseconds`, or if that is 0, to the end. Tells whether no piece is left.
template <class Result>
bool workOn(Job<Result>& job, double milliseconds) {
  TimeSlice slice = milliseconds > 0 ? TimeSlice(milliseconds) : TimeSlice();
  while (job.advance()) {
    if (slice.spend(TimeSlice::kWorkBetweenClockReads)) return false;
  }
  return true;
}

}  // namespace heddle::js
