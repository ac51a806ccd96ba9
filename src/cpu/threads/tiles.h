// Shares independent tiles of work among the threads of the pool.
//
// In WebAssembly only the calling thread has a C++ runtime: the heap, reference counts, exceptions
// and the guards of static variables are not synchronised, and `thread_local` is one variable for
// all. So a tile only reads, computes, and writes its own results and scratch. It never allocates,
// frees, throws, copies a Tensor or initialises a static. The test builds stop at one that does.
#pragma once

#include <cstddef>
#include <cstdint>

namespace heddle::cpu {

/// A block of kernels' working memory that is larger than this is freed after each use.
inline constexpr size_t kMostKeptBytes = size_t{4} << 20;

/// The cut into tiles must not depend on the number of threads, nor a tile's result on the range
/// that it is computed in. Results are then the same, bit for bit, on any number of threads.
struct Tiles {
  size_t count = 1;
  /// Roughly, the multiply-adds or elements in one tile.
  uint64_t cost = 1;
  /// Working memory for one range of tiles, aligned like a tensor. It does not persist.
  size_t scratchBytes = 0;
  /// Keeps the tiles on the calling thread, where they may allocate and throw.
  bool callerOnly = false;
};

/// Refers to a callable `(size_t first, size_t last, std::byte* scratch)`, without owning it.
class TileFunction {
 public:
  TileFunction() = default;
  template <class Body>
  TileFunction(const Body& body)
      : body_(&body), call_([](const void* erased, size_t first, size_t last, std::byte* scratch) {
          (*static_cast<const Body*>(erased))(first, last, scratch);
        }) {}

  void operator()(size_t first, size_t last, std::byte* scratch) const {
    call_(body_, first, last, scratch);
  }

 private:
  const void* body_ = nullptr;
  void (*call_)(const void*, size_t, size_t, std::byte*) = nullptr;
};

/// Calls `compute` on ranges that cover each tile once, and returns when all are done. Little work
/// stays on the calling thread. This cannot be interrupted, and a tile must not call it.
void shareTiles(const Tiles& tiles, TileFunction compute);

/// Whether the calling thread is in a tile that is bound by the rules above, shared or not.
bool insideTile();

}  // namespace heddle::cpu
