// The half of Device that gives tensors their buffers, and takes those back.
#include <cstring>
#include <utility>

#include "webgpu/device/memory.h"

namespace heddle::webgpu {

bool Device::fits(const Tensor& tensor) const {
  // Shaders count elements in 32 bits, and add such counts up.
  constexpr size_t kMostElements = size_t{1} << 30;
  return tensor.dtype() != DType::String && tensor.bytes() <= capabilities_.maxBytes &&
         tensor.size() < kMostElements;
}

Memory* Device::memoryOf(const Tensor& tensor) const {
  // This backend is the only one with memory of its own.
  auto* memory = static_cast<Memory*>(tensor.device());
  return memory != nullptr && memory->block->device.get() == this ? memory : nullptr;
}

void* Device::bufferOf(const Tensor& tensor) {
  const Memory* memory = memoryOf(tensor);
  return memory != nullptr ? use(memory->block) : nullptr;
}

void* Device::use(const std::shared_ptr<Block>& block) {
  if (block->unsent) {
    send(block, block->unsent, true);
    block->unsent = {};
  }
  block->buffer.usedIn = submit_;
  return block->buffer.object.get();
}

Tensor Device::wrap(const Tensor& layout, std::shared_ptr<Block> block) {
  use(block);
  busy_ = true;
  std::shared_ptr<DeviceMemory> memory = std::make_shared<Memory>(std::move(block), layout.bytes());
  return {layout.dtype(), layout.shape(), std::make_shared<Storage>(std::move(memory))};
}

Tensor Device::allocate(const Tensor& layout) {
  auto block = std::make_shared<Block>(shared_from_this());
  block->buffer = pool_.take(layout.bytes(), kAnySubmit, false);
  block->filled = layout.bytes();
  return wrap(layout, std::move(block));
}

Tensor Device::grow(const Tensor& start, const Tensor& layout, bool mayShare) {
  if (start.size() == 0) return allocate(layout);
  const std::shared_ptr<Block>& block = memoryOf(start)->block;
  if (mayShare && block->filled == start.bytes() && block->buffer.bytes >= layout.bytes()) {
    block->filled = layout.bytes();
    return wrap(layout, block);
  }
  Tensor grown = allocate(layout);
  copy(use(block), bufferOf(grown), 0, start.bytes());
  return grown;
}

Tensor Device::join(std::span<const Tensor> items) {
  size_t bytes = 0;
  for (const Tensor& item : items) {
    if (memoryOf(item) == nullptr || item.size() == 0 || item.bytes() % 4 != 0 ||
        item.bytes() > capabilities_.maxBytes - bytes) {
      return {};
    }
    bytes += item.bytes();
  }
  if (items.size() == 1) return items[0];
  Tensor joined = allocate(Tensor::borrow(DType::Uint8, {static_cast<int64_t>(bytes)}, nullptr));
  size_t offset = 0;
  for (const Tensor& item : items) {
    copy(bufferOf(item), bufferOf(joined), offset, item.bytes());
    offset += item.bytes();
  }
  return joined;
}

Tensor Device::upload(const Tensor& tensor, Keep keep) {
  if (memoryOf(tensor) != nullptr || !fits(tensor)) return tensor;
  auto block = std::make_shared<Block>(shared_from_this());
  send(block, tensor, keep != Keep::ForRun);
  Tensor copy = wrap(tensor, std::move(block));
  if (keep == Keep::WithHostCopy) memoryOf(copy)->hostCopy = tensor.owned();
  return copy;
}

Tensor Device::reserve(const Tensor& tensor) {
  auto block = std::make_shared<Block>(shared_from_this());
  claim(block, tensor, true);
  return wrap(tensor, std::move(block));
}

void Device::fill(const Tensor& reserved, size_t offset, const Tensor& elements) {
  write(*memoryOf(reserved)->block, offset, elements);
}

bool Device::hasUploadedEnough() const {
  // Until its turn has ended, the driver holds a copy of an upload, and the turn may hold another.
  constexpr uint64_t kTurnBytes = uint64_t{32} << 20;
  return turn_.uploadedBytes >= kTurnBytes;
}

void Device::claim(const std::shared_ptr<Block>& block, const Tensor& elements, bool lasting) {
  if (lasting) turn_.uploads.push_back({block, elements.owned()});
  // A write overtakes what is recorded, so none of that may use the buffer.
  block->buffer = pool_.take(elements.bytes(), submit_, lasting);
  busy_ = true;
}

void Device::write(const Block& block, size_t offset, const Tensor& elements) {
  busy_ = true;
  turn_.uploadedBytes += elements.bytes();
  void* buffer = block.buffer.object.get();
  const size_t whole = elements.bytes() & ~size_t{3};
  if (whole > 0) driver_->write(buffer, offset, elements.data(), whole);
  if (whole < elements.bytes()) {
    uint32_t tail = 0;
    std::memcpy(&tail, elements.data() + whole, elements.bytes() - whole);
    driver_->write(buffer, offset + whole, &tail, sizeof tail);
  }
}

void Device::send(const std::shared_ptr<Block>& block, const Tensor& elements, bool lasting) {
  // Loading may fail, and must not leave the block with a buffer that is never filled.
  elements.load();
  claim(block, elements, lasting);
  write(*block, 0, elements);
}

void Device::release(Buffer buffer) {
  if (!buffer.object) return;
  // What a failed run lets go of may be the very memory that the next one needs.
  const bool isUseless = !pool_.trusts(buffer) && !recorded_;
  pool_.give(std::move(buffer));
  if (sessions_ == 0 || isUseless) trim(sessions_ == 0 ? kAnySubmit : 0);
}

void Device::removeSession() {
  --sessions_;
  trim(kAnySubmit);
  spareReadback_.reset();
}

void Device::trim(uint32_t usedBefore) {
  // A buffer that recorded commands use must outlive their submit.
  if (recorded_) submit();
  const uint64_t before = pool_.bytes();
  pool_.trim(usedBefore);
  if (pool_.bytes() != before && sessions_ == 0) bindGroups_.clear();
}

}  // namespace heddle::webgpu
