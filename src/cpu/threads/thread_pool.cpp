// In WebAssembly this is the one file whose atomics are real; see cpu/threads/tiles.h.
#include "cpu/threads/thread_pool.h"

#include <algorithm>

namespace heddle::cpu {
namespace {

/// Some hundreds of microseconds, which bridges the steps that stay on one thread.
constexpr int kSpins = 1 << 19;

constexpr size_t kMostGrains = UINT16_MAX;

/// A claim takes this fraction of what is left of a share: long ranges at first, and short ones
/// near the end, so that the threads finish together.
constexpr int kClaimDivisor = 4;

/// Set in the count of unfinished grains by a worker that has trapped.
constexpr uint32_t kAbandoned = uint32_t{1} << 31;

#ifdef __wasm__
int* addressOf(std::atomic<uint32_t>& word) { return reinterpret_cast<int*>(&word); }

void waitAt(int* address, int value) { __builtin_wasm_memory_atomic_wait32(address, value, -1); }

/// Within a larger function, Node 20's first-tier compiler can lose the address and wait at 0, for
/// ever. Only a call through a pointer is safe from every inliner.
void sleepWhile(std::atomic<uint32_t>& word, uint32_t value) {
  static void (*volatile const kWait)(int*, int) = waitAt;
  kWait(addressOf(word), static_cast<int>(value));
}

void wakeSleeper(std::atomic<uint32_t>& word) {
  __builtin_wasm_memory_atomic_notify(addressOf(word), 1);
}

size_t memoryPages() { return __builtin_wasm_memory_size(0); }

/// V8 tells other threads of a memory's growth by an interrupt, and until that is served it checks
/// their bulk copies against the old size. Growing by nothing brings a thread up to date.
void catchUpWith(size_t pages) {
  if (memoryPages() < pages) __builtin_wasm_memory_grow(0, 0);
}
#else
void sleepWhile(std::atomic<uint32_t>& word, uint32_t value) { word.wait(value); }
void wakeSleeper(std::atomic<uint32_t>& word) { word.notify_one(); }
size_t memoryPages() { return 0; }
void catchUpWith(size_t /*pages*/) {}
#endif

constinit ThreadPool pool;

}  // namespace

uint32_t ThreadPool::Signal::awaitChange(uint32_t old, bool mayBlock) {
  for (;;) {
    for (int spin = 0; spin < kSpins; ++spin) {
      if (const uint32_t now = value; now != old) return now;
    }
    if (!mayBlock) continue;
    asleep = true;
    sleepWhile(value, old);
    asleep = false;
  }
}

void ThreadPool::Signal::wake() {
  if (asleep) wakeSleeper(value);
}

ThreadPool& ThreadPool::instance() { return pool; }

void ThreadPool::open(size_t threads, bool mayBlock) {
  mayBlock_ = mayBlock;
  arrived_ = 0;
  threads_ = std::clamp(threads, size_t{1}, kMostThreads);
}

void ThreadPool::close() {
  const size_t threads = threads_.exchange(1);
  for (size_t worker = 1; worker < threads; ++worker) {
    ++seats_[worker].calls.value;
    seats_[worker].calls.wake();
  }
}

void ThreadPool::serve() {
  const size_t self = ++arrived_;
  if (self >= threads_) return;
  Seat& seat = seats_[self];
  for (uint32_t call = seat.calls.value; self < threads_;
       call = seat.calls.awaitChange(call, true)) {
    const uint32_t done = workThrough(self);
    if (done == 0) continue;
    if ((unfinished_.value -= done) == 0) unfinished_.wake();
  }
}

void ThreadPool::abandon() {
  unfinished_.value |= kAbandoned;
  unfinished_.wake();
}

bool ThreadPool::tryRun(const Job& job, size_t threads) {
  threads = std::min({threads, threads_.load(), arrived_ + 1});
  if (threads < 2 || busy_.exchange(true)) return false;
  job_ = job;
  job_.grain = std::max(job.grain, job.tiles / kMostGrains + 1);
  memoryPages_ = memoryPages();
  const size_t grains = job.tiles / job_.grain + (job.tiles % job_.grain != 0 ? 1 : 0);
  unfinished_.value += static_cast<uint32_t>(grains);

  const auto boundary = [&](size_t owner) {
    return static_cast<uint16_t>((grains * owner + threads - 1) / threads);
  };
  for (size_t owner = 0; owner < threads; ++owner) {
    seats_[owner].share = {boundary(owner), boundary(owner + 1), static_cast<uint32_t>(threads)};
  }
  for (size_t worker = 1; worker < threads; ++worker) {
    ++seats_[worker].calls.value;
    seats_[worker].calls.wake();
  }

  const uint32_t done = workThrough(0);
  for (uint32_t left = unfinished_.value -= done; left != 0;
       left = unfinished_.awaitChange(left, mayBlock_)) {
    if ((left & kAbandoned) != 0) __builtin_trap();
  }
  busy_ = false;
  return true;
}

/// Computes its own share and then what it can get of the others. Gives the grains that it did.
uint32_t ThreadPool::workThrough(size_t self) {
  const size_t threads = seats_[self].share.load().threads;
  uint32_t done = 0;
  for (size_t i = 0; i < threads; ++i) done += drain((self + i) % threads, self);
  return done;
}

uint32_t ThreadPool::drain(size_t owner, size_t self) {
  std::atomic<Share>& share = seats_[owner].share;
  uint32_t done = 0;
  // A thread beyond those of the job has no scratch in it.
  for (Share left = share; left.first < left.last && self < left.threads; left = share) {
    const int count = (left.last - left.first + kClaimDivisor - 1) / kClaimDivisor;
    Share rest = left;
    if (owner == self) {
      rest.first += count;
    } else {
      rest.last -= count;
    }
    if (!share.compare_exchange_strong(left, rest)) continue;

    catchUpWith(memoryPages_);
    const size_t first = (owner == self ? left.first : rest.last) * job_.grain;
    const auto length = std::min<uint64_t>(uint64_t{job_.grain} * count, job_.tiles - first);
    job_.compute(first, first + static_cast<size_t>(length),
                 job_.scratch + self * job_.scratchStride);
    done += count;
  }
  return done;
}

}  // namespace heddle::cpu
