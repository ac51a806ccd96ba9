// The one file of the layer that is compiled for each binary: what differs between them.

#include <emscripten/heap.h>

#include "boundary.h"
#include "cpu/threads/thread_pool.h"
#include "cpu/threads/tiles.h"

namespace heddle::js {
namespace {

#ifdef HEDDLE_RELAXED
bool usesRelaxedSimd() { return true; }
#else
bool usesRelaxedSimd() { return false; }
#endif

/// The heap has no lock, so a tile that allocates or throws must trap before it can damage it. The
/// development build does not wait until such a tile happens to be shared.
void expectOutsideTiles() {
#ifdef HEDDLE_DEVELOPMENT
  if (cpu::insideTile()) __builtin_trap();
#else
  if (cpu::ThreadPool::instance().busy()) __builtin_trap();
#endif
}

}  // namespace

extern "C" void* malloc(size_t bytes) {
  expectOutsideTiles();
  return emscripten_builtin_malloc(bytes);
}

extern "C" void* aligned_alloc(size_t alignment, size_t bytes) {
  expectOutsideTiles();
  return emscripten_builtin_memalign(alignment, bytes);
}

extern "C" void free(void* block) {
  expectOutsideTiles();
  emscripten_builtin_free(block);
}

EMSCRIPTEN_BINDINGS(flavor) { expose<usesRelaxedSimd>("usesRelaxedSimd"); }

}  // namespace heddle::js
