#include "support/failing_heap.h"

#include <algorithm>
#include <cstdlib>
#include <new>

#include "base/error.h"
#include "base/finally.h"

namespace heddle::test {
namespace {

thread_local size_t allocationsSoFar = 0;
thread_local Shortage presentShortage;

void* allocateOrNull(size_t bytes, std::align_val_t alignment = std::align_val_t{16}) {
  const size_t number = allocationsSoFar++;
  if (number >= presentShortage.first && number - presentShortage.first < presentShortage.count)
    return nullptr;
  void* block = nullptr;
  const size_t boundary = std::max(static_cast<size_t>(alignment), sizeof(void*));
  return posix_memalign(&block, boundary, bytes) == 0 ? block : nullptr;
}

void* orBadAlloc(void* block) { return block != nullptr ? block : throw std::bad_alloc(); }

}  // namespace

size_t allocationsOf(const std::function<void()>& action) {
  const size_t before = allocationsSoFar;
  action();
  return allocationsSoFar - before;
}

bool survives(Shortage shortage, const std::function<void()>& action) try {
  presentShortage = {allocationsSoFar + shortage.first, shortage.count};
  const Finally relieve([] { presentShortage = {}; });
  action();
  return true;
} catch (const std::bad_alloc&) {
  return false;
} catch (const Error& error) {
  if (error.code() != ErrorCode::OutOfMemory) throw;
  return false;
}

}  // namespace heddle::test

// The forms for arrays are left to the library: nothing in the engine uses them.
void* operator new(size_t bytes) {
  return heddle::test::orBadAlloc(heddle::test::allocateOrNull(bytes));
}
void* operator new(size_t bytes, std::align_val_t to) {
  return heddle::test::orBadAlloc(heddle::test::allocateOrNull(bytes, to));
}
void* operator new(size_t bytes, const std::nothrow_t&) noexcept {
  return heddle::test::allocateOrNull(bytes);
}
void* operator new(size_t bytes, std::align_val_t to, const std::nothrow_t&) noexcept {
  return heddle::test::allocateOrNull(bytes, to);
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }
void operator delete(void* block, std::align_val_t) noexcept { std::free(block); }
void operator delete(void* block, size_t, std::align_val_t) noexcept { std::free(block); }
