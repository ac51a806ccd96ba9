// Makes allocations fail, by taking the place of the test program's operator new.
#pragma once

#include <cstddef>
#include <functional>

namespace heddle::test {

/// Which of an action's allocations fail: `count` of them, from number `first` on.
struct Shortage {
  size_t first = 0;
  size_t count = 0;
};

/// Calls `action`, and gives how many allocations it asked for on this thread.
size_t allocationsOf(const std::function<void()>& action);

/// Calls `action`, and tells whether it finished. It may fail only by running out of memory.
bool survives(Shortage shortage, const std::function<void()>& action);

}  // namespace heddle::test
