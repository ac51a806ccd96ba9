#include "runtime/slots.h"

#include <algorithm>
#include <utility>

namespace heddle {
namespace {

/// Allocating this much again costs nothing beside filling it.
constexpr size_t kLargeBytes = size_t{256} << 10;

}  // namespace

void Slots::expect(SlotId id, size_t bytes) {
  slots_[id].wanted = std::max(slots_[id].wanted, bytes);
}

std::byte* Slots::provide(SlotId id, size_t bytes) {
  Slot& slot = slots_[id];
  const auto replace = [&](size_t size) {
    slot.storage.reset();
    slot.storage = std::make_shared<Storage>(size);
    slot.wanted = 0;
    hasLarge_ |= size >= kLargeBytes;
  };
  slot.reached = std::max(slot.reached, bytes);
  if (slot.storage.use_count() > 1) {
    // The caller has kept an output of the last run.
    slot.storage.swap(slot.spare);
    if (slot.storage.use_count() != 1) replace(bytes);
  }
  if (!slot.storage || slot.storage->bytes() < bytes) {
    // Growing by half at least, a slot that follows a decoder's length is seldom replaced.
    const size_t before = slot.storage ? slot.storage->bytes() : 0;
    replace(std::max({slot.wanted > 0 ? slot.wanted : slot.usual, bytes, before + before / 2}));
  }
  return slot.storage->data();
}

void Slots::adopt(SlotId id, std::shared_ptr<Storage> storage) {
  hasLarge_ |= storage->bytes() >= kLargeBytes;
  slots_[id].storage = std::move(storage);
}

void Slots::releaseLarge() {
  if (!std::exchange(hasLarge_, false)) return;
  const auto isLarge = [](const std::shared_ptr<Storage>& storage) {
    return storage && storage->bytes() >= kLargeBytes;
  };
  for (Slot& slot : slots_) {
    if (isLarge(slot.storage) || isLarge(slot.spare)) slot = {.usual = slot.reached};
  }
}

void Slots::clear() { std::ranges::fill(slots_, Slot()); }

}  // namespace heddle
