#include "cpu/common/cpu_kernel.h"

#include <algorithm>
#include <utility>

#include "cpu/threads/thread_pool.h"
#include "cpu/threads/tiles.h"

namespace heddle::cpu {
namespace {

/// The block that kernels take turns to have as shared(). One that is in the middle of a run keeps
/// it, since another session may run while it yields.
thread_local std::shared_ptr<Storage> spareBlock;

std::shared_ptr<Storage> takeBlock(size_t bytes) {
  if (spareBlock && spareBlock->bytes() >= bytes) return std::move(spareBlock);
  spareBlock.reset();
  return std::make_shared<Storage>(bytes);
}

/// How many tiles to compute between two looks at the clock.
uint64_t batchOf(uint64_t tileCost, size_t threads) {
  constexpr uint64_t kWork = TimeSlice::kWorkBetweenClockReads;
  const uint64_t alone = kWork / tileCost + 1;
  // Threads wait for each other after a batch, so each gets several tiles unless those are long.
  return threads == 1 ? alone
                      : threads * std::max(alone, std::min<uint64_t>(4 * kWork / tileCost, 8));
}

class FunctionKernel final : public Kernel {
 public:
  FunctionKernel(KernelFunction function, Attributes attributes, bool allocates)
      : function_(function), attributes_(std::move(attributes)), allocates_(allocates) {}

  bool allocatesResults() const override { return allocates_; }

  Status run(const Operands& operands, TimeSlice& slice) override {
    function_(operands, attributes_);
    // Its cost is unknown, so have the clock read before the next step.
    slice.spend(TimeSlice::kWorkBetweenClockReads);
    return Status::Done;
  }

 private:
  KernelFunction function_;
  Attributes attributes_;
  bool allocates_;
};

KernelTable::Create functionKernel(KernelFunction function, bool allocates) {
  return [=](KernelRequest& request) {
    return copiesOf(FunctionKernel(function, request.attributes, allocates));
  };
}

}  // namespace

void TiledKernel::bind(const Operands& operands) { first_ = prepare(operands); }

Status TiledKernel::run(const Operands& operands, TimeSlice& slice) {
  if (!work_) {
    if (first_.sharedBytes > 0) shared_ = takeBlock(first_.sharedBytes);
    beforeTiles(operands);
    work_ = first_;
  }
  const auto computeBatch = [&](size_t first, size_t last, std::byte* scratch) {
    compute(operands, next_ + first, next_ + last, scratch);
  };
  for (bool timeIsUp = false; work_; work_ = nextPhase(operands)) {
    const uint64_t cost = std::max<uint64_t>(work_->tileCost, 1);
    const bool callerOnly = work_->callerOnly;
    const size_t threads = callerOnly ? 1 : ThreadPool::instance().threads();
    const uint64_t batch = slice.endless() ? work_->tiles : batchOf(cost, threads);
    while (next_ < work_->tiles) {
      const auto count = static_cast<size_t>(std::min<uint64_t>(batch, work_->tiles - next_));
      if (timeIsUp || !slice.reserve(count, cost)) return Status::Yield;
      shareTiles({count, cost, work_->scratchBytes, callerOnly}, computeBatch);
      next_ += count;
      timeIsUp = slice.spend(count * cost);
    }
    next_ = 0;
    ++phase_;
  }
  phase_ = 0;
  if (shared_ && shared_->bytes() <= kMostKeptBytes) spareBlock = std::move(shared_);
  shared_.reset();
  return Status::Done;
}

void TiledKernel::reset() {
  work_.reset();
  phase_ = 0;
  next_ = 0;
  shared_.reset();
}

KernelTable::Create plainKernel(KernelFunction function) { return functionKernel(function, false); }

KernelTable::Create allocatingKernel(KernelFunction function) {
  return functionKernel(function, true);
}

}  // namespace heddle::cpu
