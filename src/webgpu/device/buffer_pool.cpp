#include "webgpu/device/buffer_pool.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace heddle::webgpu {
namespace {

constexpr size_t kLeastBytes = 256;

size_t roundUp(size_t bytes, size_t step) { return (bytes + step - 1) / step * step; }

}  // namespace

Buffer BufferPool::take(size_t bytes, uint32_t usedBefore, bool lasting) {
  bytes = std::max(roundUp(bytes, 16), kLeastBytes);
  Buffer* best = nullptr;
  for (Buffer& buffer : free_) {
    const bool fits = buffer.bytes >= bytes && (buffer.bytes - 1) / (lasting ? 1 : 2) < bytes;
    if (!fits || buffer.usedIn >= usedBefore || !trusts(buffer)) continue;
    // Ties go the same way in every run, which then finds its bind groups made.
    if (best == nullptr ||
        std::pair(buffer.bytes, buffer.serial) < std::pair(best->bytes, best->serial)) {
      best = &buffer;
    }
  }
  if (best != nullptr) {
    std::swap(*best, free_.back());
    Buffer buffer = std::move(free_.back());
    free_.pop_back();
    return buffer;
  }
  // With four sizes to an octave, a buffer that follows a decoder's length is seldom replaced.
  if (!lasting) bytes = std::min(roundUp(bytes, std::bit_floor(bytes) / 4), maxBytes_);
  bytes_ += bytes;
  return {driver_.createBuffer(bytes, Usage::Tensor), bytes, created_++};
}

void BufferPool::trim(uint32_t usedBefore) {
  std::erase_if(free_, [&](const Buffer& buffer) {
    if (buffer.usedIn >= usedBefore && trusts(buffer)) return false;
    bytes_ -= buffer.bytes;
    return true;
  });
}

}  // namespace heddle::webgpu
