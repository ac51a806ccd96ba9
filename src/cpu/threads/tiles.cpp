#include "cpu/threads/tiles.h"

#include <algorithm>
#include <memory>

#include "base/finally.h"
#include "base/tensor.h"
#include "cpu/matmul/blocking.h"
#include "cpu/threads/thread_pool.h"

namespace heddle::cpu {
namespace {

/// The least work that repays calling on another thread: some microseconds.
constexpr uint64_t kWorkPerThread = uint64_t{1} << 15;

/// The least work that repays claiming a range of tiles.
constexpr uint64_t kWorkPerGrain = uint64_t{1} << 13;

thread_local bool tileIsRunning = false;

/// One block serves every kernel, since none keeps anything in it between calls.
thread_local std::unique_ptr<Storage> scratchBlock;

std::byte* scratchOf(size_t bytes) {
  if (bytes == 0) return nullptr;
  if (!scratchBlock || scratchBlock->bytes() < bytes) {
    scratchBlock.reset();
    scratchBlock = std::make_unique<Storage>(bytes);
  }
  return scratchBlock->data();
}

size_t threadsFor(const Tiles& tiles, uint64_t cost) {
  // Scratch for all threads together stays within this, unless one alone needs more.
  constexpr size_t kMostScratch = size_t{256} << 20;
  const size_t most = std::min({ThreadPool::instance().threads(), tiles.count,
                                kMostScratch / std::max(tiles.scratchBytes, size_t{1})});
  const uint64_t repaid = tiles.count * std::min(cost, kWorkPerThread) / kWorkPerThread;
  return static_cast<size_t>(std::min<uint64_t>(most, repaid));
}

}  // namespace

void shareTiles(const Tiles& tiles, TileFunction compute) {
  if (tiles.count == 0) return;
  const uint64_t cost = std::max<uint64_t>(tiles.cost, 1);
  const size_t threads = tiles.callerOnly ? 1 : threadsFor(tiles, cost);
  const size_t stride = roundUp(tiles.scratchBytes, ThreadPool::kCacheLine);
  std::byte* scratch = scratchOf(threads > 1 ? threads * stride : tiles.scratchBytes);

  tileIsRunning = !tiles.callerOnly;
  const Finally leave([] {
    tileIsRunning = false;
    if (scratchBlock && scratchBlock->bytes() > kMostKeptBytes) scratchBlock.reset();
  });
  const ThreadPool::Job job = {
      .compute = compute,
      .tiles = tiles.count,
      .grain = static_cast<size_t>(std::max<uint64_t>(kWorkPerGrain / cost, 1)),
      .scratch = scratch,
      .scratchStride = stride};
  if (threads < 2 || !ThreadPool::instance().tryRun(job, threads)) compute(0, tiles.count, scratch);
}

bool insideTile() { return tileIsRunning; }

}  // namespace heddle::cpu
