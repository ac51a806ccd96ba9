#include "runtime/kernel.h"

#include <chrono>

namespace heddle {
namespace {

int64_t nanosecondsNow() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

TimeSlice::TimeSlice(double milliseconds)
    : deadline_(nanosecondsNow() + static_cast<int64_t>(milliseconds * 1e6) + 1) {}

bool TimeSlice::spend(uint64_t work) {
  work_ += work;
  if (work_ >= kWorkBetweenClockReads && !endless()) {
    work_ = 0;
    over_ = nanosecondsNow() >= deadline_;
  }
  return over_;
}

KernelFactory copiesOf(const Kernel& prototype, KernelCopier copy) {
  return [kept = std::shared_ptr<const Kernel>(copy(prototype)), copy] { return copy(*kept); };
}

}  // namespace heddle
