// Threads for the CPU backend in a native program. In WebAssembly, JavaScript lends it workers.
#pragma once

#include <cstddef>
#include <thread>
#include <vector>

#include "cpu/threads/thread_pool.h"

namespace heddle {

/// While one of these lives, sessions share their larger steps among `count` threads, the caller's
/// included. Make one at a time, and make and destroy it while no session runs. Of sessions that
/// run at once, one has the workers for a step and the others do theirs alone.
class Threads {
 public:
  explicit Threads(size_t count) : Threads() {
    cpu::ThreadPool& pool = cpu::ThreadPool::instance();
    pool.open(count, true);
    while (workers_.size() + 1 < pool.threads()) workers_.emplace_back([&pool] { pool.serve(); });
  }

  ~Threads() {
    cpu::ThreadPool::instance().close();
    for (std::thread& worker : workers_) worker.join();
  }

  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;

 private:
  /// Delegating to this has the destructor run if a thread cannot be made.
  Threads() = default;

  std::vector<std::thread> workers_;
};

}  // namespace heddle
