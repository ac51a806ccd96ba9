// The buffers that hold tensors. A step takes one for each result and the plan gives it back after
// the last reader, so a run with the shapes of the last takes the same ones and creates none.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "webgpu/device/driver.h"

namespace heddle::webgpu {

struct Buffer {
  Object object;
  size_t bytes = 0;
  /// Counts the buffers that were created before it.
  uint32_t serial = 0;
  /// The submit in which it was last bound.
  uint32_t usedIn = 0;
};

class BufferPool {
 public:
  BufferPool(Driver& driver, size_t maxBytes) : driver_(driver), maxBytes_(maxBytes) {}

  /// The smallest free buffer that is not wasteful and was last used before that submit; else a new
  /// one, with room to grow unless it is `lasting`.
  Buffer take(size_t bytes, uint32_t usedBefore, bool lasting);
  void give(Buffer buffer) { free_.push_back(std::move(buffer)); }

  /// Destroys the free buffers that were last used before a submit.
  void trim(uint32_t usedBefore);

  /// Never hands out again a buffer that exists now, since its creation may have failed.
  void distrust() { trustedFrom_ = created_; }
  bool trusts(const Buffer& buffer) const { return buffer.serial >= trustedFrom_; }

  /// In all buffers, free or not.
  uint64_t bytes() const { return bytes_; }

 private:
  Driver& driver_;
  size_t maxBytes_;
  std::vector<Buffer> free_;
  uint32_t created_ = 0;
  uint32_t trustedFrom_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace heddle::webgpu
