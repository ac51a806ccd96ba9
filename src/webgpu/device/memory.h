// What a tensor on the GPU holds. Only the files of Device include this.
#pragma once

#include <memory>

#include "webgpu/device/device.h"

namespace heddle::webgpu {

/// A buffer that is in use. It returns to the pool with its last share.
struct Block {
  explicit Block(std::shared_ptr<Device> owner) : device(std::move(owner)) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { device->release(std::move(buffer)); }

  std::shared_ptr<Device> device;
  Buffer buffer;
  /// The bytes of the longest tensor that dispatches have put here, or 0 for an upload.
  size_t filled = 0;
  /// The elements, in place of the buffer, if the turn that uploaded them has failed.
  Tensor unsent;
};

/// The first bytes of a block.
class Memory final : public DeviceMemory, public std::enable_shared_from_this<Memory> {
 public:
  Memory(std::shared_ptr<Block> within, size_t length) : block(std::move(within)), bytes(length) {}

  std::byte* fetch() override {
    if (hostCopy) return hostCopy.data();
    block->device->want(*this);
    return nullptr;
  }

  std::shared_ptr<DeviceMemory> prefix(size_t length, bool freesRest) override {
    if (freesRest && block.use_count() == 1) block->filled = length;
    return std::make_shared<Memory>(block, length);
  }

  std::shared_ptr<Storage> join(std::span<const Tensor> items) override {
    return block->device->join(items).storage();
  }

  std::shared_ptr<Block> block;
  size_t bytes;
  Tensor hostCopy;
  /// Whether this turn will read it back.
  bool wanted = false;
};

}  // namespace heddle::webgpu
