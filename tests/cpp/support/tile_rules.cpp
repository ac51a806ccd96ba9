// Holds every tile in every test to the rules of cpu/threads/tiles.h, whether or not it is shared.
// Throwing and copying a Tensor both allocate, so the sanitizer's hooks catch those too.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "cpu/threads/tiles.h"

#if __has_feature(address_sanitizer)
#include <sanitizer/common_interface_defs.h>

namespace {

void forbidInTiles(const char* deed) {
  static thread_local bool reporting = false;
  if (!heddle::cpu::insideTile() || reporting) return;
  reporting = true;
  std::fprintf(stderr, "A tile %s, which cpu/threads/tiles.h forbids.\n", deed);
  __sanitizer_print_stack_trace();
  std::abort();
}

}  // namespace

// The sanitizer and the linker choose these names.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
void __sanitizer_malloc_hook(const volatile void* /*block*/, size_t /*bytes*/) {
  forbidInTiles("allocates or throws");
}

void __sanitizer_free_hook(const volatile void* /*block*/) { forbidInTiles("frees memory"); }

int __real___cxa_guard_acquire(uint64_t* guard);
int __wrap___cxa_guard_acquire(uint64_t* guard) {
  forbidInTiles("initialises a static variable");
  return __real___cxa_guard_acquire(guard);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
#endif
