// The thread pool, the sharing of tiles, and kernels of several phases. This is also built alone,
// under ThreadSanitizer, and so uses no more of the engine than those.
#include "api/threads.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <numeric>
#include <thread>

#include "cpu/common/cpu_kernel.h"
#include "cpu/threads/tiles.h"

namespace heddle::test {
namespace {

using cpu::shareTiles;
using cpu::ThreadPool;

constexpr uint64_t kCostly = uint64_t{1} << 20;

/// Whether a job reaches each of its tiles exactly once, with scratch that no other thread touches.
bool coversOnce(size_t count, uint64_t cost) {
  std::vector<int> visits(count);
  shareTiles({count, cost, sizeof(size_t)}, [&](size_t first, size_t last, std::byte* scratch) {
    auto& mark = *reinterpret_cast<volatile size_t*>(scratch);
    mark = first;
    for (size_t tile = first; tile < last; ++tile) visits[tile] += mark == first ? 1 : 2;
  });
  return std::ranges::all_of(visits, [](int times) { return times == 1; });
}

/// Runs jobs until one of them has had `count` threads in its tiles at the same time.
void awaitThreads(size_t count) {
  for (bool met = false; !met;) {
    std::atomic<size_t> present = 0;
    std::atomic<size_t> most = 0;
    shareTiles({count, kCostly}, [&](size_t, size_t, std::byte*) {
      ++present;
      for (int wait = 0; wait < 1000 && most < count; ++wait) {
        if (present == count) most = count;
        std::this_thread::yield();
      }
      --present;
    });
    met = most == count;
  }
}

/// Gives `x / sum(x)` in three phases: a copy, nothing, and the division.
class Normalize final : public cpu::TiledKernel {
  static constexpr uint64_t kCost = TimeSlice::kWorkBetweenClockReads;

  Work prepare(const Operands& operands) override {
    return {.tiles = operands.in().size(), .tileCost = kCost, .sharedBytes = operands.in().bytes()};
  }

  std::optional<Work> nextPhase(const Operands& operands) override {
    if (phase() == 1) return Work{.tiles = 0};
    if (phase() > 2) return std::nullopt;
    total_ = std::accumulate(terms(), terms() + operands.in().size(), 0.0F);
    return Work{.tiles = operands.in().size(), .tileCost = kCost};
  }

  void compute(const Operands& operands, size_t first, size_t last, std::byte*) const override {
    for (size_t i = first; i < last; ++i) {
      if (phase() == 0) {
        terms()[i] = operands.in().data<float>()[i];
      } else {
        operands.out().data<float>()[i] = terms()[i] / total_;
      }
    }
  }

  float* terms() const { return reinterpret_cast<float*>(shared()); }

  float total_ = 0;
};

Tensor filledWith(double value) {
  return Tensor::fromDoubles(DType::Float32, {64}, std::vector(64, value));
}

/// That kernel on 64 elements of one value.
struct Normalization {
  explicit Normalization(double value) : x(filledWith(value)) { kernel.bind(operands); }

  /// Does as little as the kernel will, and tells whether that was all.
  bool step() {
    TimeSlice slice(0);
    return kernel.run(operands, slice) == Status::Done;
  }

  Datum x;
  Datum y = Tensor::zeros(DType::Float32, {64});
  std::array<Datum*, 2> data = {&x, &y};
  Operands operands{std::span(data).first(1), std::span(data).last(1)};
  Normalize kernel;
};

}  // namespace

TEST_CASE("each tile is computed once, on any number of threads", "[threads]") {
  const size_t count = GENERATE(1, 2, 3, 7);
  const Threads threads(count);
  awaitThreads(count);
  for (const size_t tiles : {0, 1, 2, 3, 8, 1000, 65535, 65536, 200003}) {
    for (const uint64_t cost : {uint64_t{0}, uint64_t{100}, kCostly, UINT64_MAX}) {
      CAPTURE(count, tiles, cost);
      CHECK(coversOnce(tiles, cost));
    }
  }
}

TEST_CASE("a worker that lags behind short jobs never takes a tile twice", "[threads]") {
  const Threads threads(4);
  awaitThreads(4);
  size_t faults = 0;
  for (size_t job = 0; job < 5000; ++job) faults += coversOnce(2 + job % 5, kCostly) ? 0 : 1;
  CHECK(faults == 0);
}

TEST_CASE("little work, and work that is kept to the caller, is one range there", "[threads]") {
  const Threads threads(2);
  awaitThreads(2);
  for (const cpu::Tiles tiles : {cpu::Tiles{100, 10}, cpu::Tiles{100, kCostly, 0, true}}) {
    std::atomic<int> calls = 0;
    std::atomic<std::thread::id> thread;
    std::atomic<bool> bound = false;
    shareTiles(tiles, [&](size_t, size_t, std::byte*) {
      ++calls;
      thread = std::this_thread::get_id();
      bound = cpu::insideTile();
    });
    CHECK(calls == 1);
    CHECK(thread.load() == std::this_thread::get_id());
    CHECK(bound == !tiles.callerOnly);
  }
}

TEST_CASE("workers that never arrive hold nothing up, and late ones leave", "[threads]") {
  ThreadPool& pool = ThreadPool::instance();
  pool.open(4, GENERATE(true, false));
  CHECK(coversOnce(100, kCostly));
  std::thread lone([&] { pool.serve(); });
  awaitThreads(2);
  CHECK(coversOnce(100, kCostly));
  pool.close();
  lone.join();
  pool.serve();
}

TEST_CASE("callers on several threads take turns at the pool", "[threads]") {
  const Threads threads(3);
  awaitThreads(3);
  std::atomic<int> faults = 0;
  const auto call = [&] {
    for (int job = 0; job < 300; ++job) faults += coversOnce(50, kCostly) ? 0 : 1;
  };
  std::thread other(call);
  call();
  other.join();
  CHECK(faults == 0);
}

TEST_CASE("phases keep their order and their memory across yields and resets", "[threads]") {
  const size_t count = GENERATE(1, 3);
  const Threads threads(count);
  awaitThreads(count);
  const Tensor expected = filledWith(1.0 / 64);
  Normalization first(2);
  Normalization second(-3);
  for (int steps = 0; steps < 3; ++steps) REQUIRE_FALSE(first.step());
  first.kernel.reset();
  for (int run = 0; run < 2; ++run) {
    for (bool done = false; !done;) {
      done = first.step();
      REQUIRE(second.step() == done);
    }
    CHECK(first.y.tensor == expected);
    CHECK(second.y.tensor == expected);
  }
}

}  // namespace heddle::test
