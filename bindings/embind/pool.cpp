// Lets JavaScript lend workers to the thread pool. A worker has no glue, and so no Embind and no
// names of exports. It calls plain functions by their places in the function table.

#include <cstdint>
#include <forward_list>

#include "base/tensor.h"
#include "boundary.h"
#include "cpu/threads/thread_pool.h"

// Emscripten's way to set the stack pointer, of which each instance has its own.
extern "C" void _emscripten_stack_restore(uintptr_t top);  // NOLINT

namespace heddle::js {
namespace {

using cpu::ThreadPool;

/// Tiles do not recurse far, and keep large arrays in their scratch.
constexpr size_t kStackBytes = size_t{256} << 10;

void serve() { ThreadPool::instance().serve(); }
void abandon() { ThreadPool::instance().abandon(); }

template <class T>
uintptr_t numberOf(T* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

/// Gives what each worker needs to know. The stacks last as long as the instance.
val poolOpen(size_t threads, bool mayBlock) {
  static std::forward_list<Storage> stacks;
  val seats = val::array();
  for (size_t worker = 1; worker < threads; ++worker) {
    val seat = val::object();
    seat.set("stackTop", numberOf(stacks.emplace_front(kStackBytes).data()) + kStackBytes);
    seat.set("setStack", numberOf(&_emscripten_stack_restore));
    seat.set("serve", numberOf(&serve));
    seat.set("abandon", numberOf(&abandon));
    seats.call<void>("push", seat);
  }
  ThreadPool::instance().open(threads, mayBlock);
  return seats;
}

void poolClose() { ThreadPool::instance().close(); }

}  // namespace

EMSCRIPTEN_BINDINGS(pool) {
  expose<poolOpen>("poolOpen");
  expose<poolClose>("poolClose");
}

}  // namespace heddle::js
