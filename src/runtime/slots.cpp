#include "runtime/slots.h"

#include <algorithm>

namespace heddle {

void Slots::expect(SlotId id, size_t bytes) {
  slots_[id].wanted = std::max(slots_[id].wanted, bytes);
}

std::byte* Slots::provide(SlotId id, size_t bytes) {
  Slot& slot = slots_[id];
  const auto replace = [&](size_t size) {
    slot.storage.reset();
    slot.storage = std::make_shared<Storage>(size);
    slot.wanted = 0;
  };
  if (slot.storage.use_count() > 1) {
    // The caller has kept an output of the last run.
    slot.storage.swap(slot.spare);
    if (slot.storage.use_count() != 1) replace(bytes);
  }
  if (!slot.storage || slot.storage->bytes() < bytes) {
    // Growing by half at least, a slot that follows a decoder's length is seldom replaced.
    const size_t before = slot.storage ? slot.storage->bytes() : 0;
    replace(std::max({slot.wanted, bytes, before + before / 2}));
  }
  return slot.storage->data();
}

void Slots::clear() { std::ranges::fill(slots_, Slot()); }

}  // namespace heddle
