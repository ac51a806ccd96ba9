// Readies the heap for weights that are still being downloaded. The first write to a page of memory
// faults, which would otherwise take most of the time of copying them in.

#include <emscripten/heap.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include "boundary.h"

namespace heddle::js {
namespace {

/// Grows the heap until `bytes` of it are free, if it can, and touches the pages that this adds.
void heapPrepare(double bytes) {
  constexpr uintptr_t kPageBytes = 4096;
  static uintptr_t touched = 0;
  // What lies past the break is not the allocator's yet, so it may be written.
  const auto limit = reinterpret_cast<uintptr_t>(sbrk(0));
  const double wanted = limit + bytes - mallinfo().fordblks;
  if (wanted <= limit || wanted >= emscripten_get_heap_max()) return;
  const auto end = static_cast<uintptr_t>(wanted);
  if (end > emscripten_get_heap_size() && emscripten_resize_heap(end) == 0) return;
  for (touched = std::max(touched, limit); touched < end; touched += kPageBytes)
    *reinterpret_cast<volatile char*>(touched) = 0;
}

}  // namespace

EMSCRIPTEN_BINDINGS(heap) { expose<heapPrepare>("heapPrepare"); }

}  // namespace heddle::js
