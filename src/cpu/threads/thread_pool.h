// The workers that tiles are shared among. Kernels reach them through cpu/threads/tiles.h.
//
// The pool makes no threads: its host lends it some, each of which calls serve(). A job is dealt
// out as one contiguous share for each thread, so that from step to step a thread meets the data
// that its cache holds. Whoever runs out takes from the far end of another's share. The caller
// therefore waits only for tiles that have been begun, never for a worker that is late or absent.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "cpu/threads/tiles.h"

namespace heddle::cpu {

class ThreadPool {
 public:
  static constexpr size_t kMostThreads = 64;
  /// What two threads write stays this far apart. Some processors move lines of 64 bytes in pairs.
  static constexpr size_t kCacheLine = 128;

  struct Job {
    TileFunction compute;
    size_t tiles = 0;
    /// Tiles are claimed in multiples of at least this many.
    size_t grain = 1;
    /// Each thread's scratch begins one stride after that of the one before.
    std::byte* scratch = nullptr;
    size_t scratchStride = 0;
  };

  /// The pool that kernels use.
  static ThreadPool& instance();

  /// Expects up to `threads - 1` workers, once those of any earlier opening have left. Unless the
  /// caller `mayBlock`, which a page's main thread may not, it spins while it waits for them.
  void open(size_t threads, bool mayBlock);
  /// Makes the workers leave. No job may be running.
  void close();

  /// The life of a worker: returns when the pool closes, or at once if it is full.
  void serve();
  /// For a worker whose serve() ended in a trap. The caller traps too, rather than wait for ever.
  void abandon();

  /// Runs a job on up to `threads` threads, this one among them. Returns false, with nothing done,
  /// if no worker has arrived or the pool is busy with another caller.
  bool tryRun(const Job& job, size_t threads);

  /// The threads that the pool was opened for, the caller included.
  size_t threads() const { return threads_; }
  bool busy() const { return busy_; }

 private:
  /// A number whose changes one thread awaits.
  struct Signal {
    /// Spins for a while, and then sleeps if it may. Gives the new value.
    uint32_t awaitChange(uint32_t old, bool mayBlock);
    /// To follow a change.
    void wake();

    std::atomic<uint32_t> value = 0;
    std::atomic<bool> asleep = false;
  };

  /// The grains of a share that nobody has claimed. It holds all that a claim depends on, so that
  /// a worker that stalls between two jobs can only make a claim that is valid in the later one.
  struct alignas(8) Share {
    uint16_t first;
    uint16_t last;
    uint32_t threads;
  };

  struct alignas(kCacheLine) Seat {
    std::atomic<Share> share;
    Signal calls;
  };

  uint32_t workThrough(size_t self);
  uint32_t drain(size_t owner, size_t self);

  /// The caller has the first.
  std::array<Seat, kMostThreads> seats_;
  /// Counts the grains of the job that are not done.
  alignas(kCacheLine) Signal unfinished_;
  /// A worker reads these two only while it holds a claim, and so keeps the job from ending.
  alignas(kCacheLine) Job job_;
  size_t memoryPages_ = 0;
  std::atomic<bool> busy_ = false;
  alignas(kCacheLine) std::atomic<size_t> threads_ = 1;
  std::atomic<size_t> arrived_ = 0;
  bool mayBlock_ = false;
};

}  // namespace heddle::cpu
