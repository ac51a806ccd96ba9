// One executor's working memory: a buffer for each of the plan's slots. Large buffers last for one
// run, so all sessions take turns with the same memory, and an idle one holds next to none.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "runtime/plan.h"

namespace heddle {

class Slots {
 public:
  explicit Slots(SlotId count) : slots_(count) {}

  /// Announces a value that the slot will hold, so that it grows once for all of them.
  void expect(SlotId id, size_t bytes);

  /// Memory for the slot's next value. The last one's stays in place if it is as large, which lets
  /// a result overwrite its operand.
  std::byte* provide(SlotId id, size_t bytes);

  /// Replaces the slot's memory, which no value may need any more.
  void adopt(SlotId id, std::shared_ptr<Storage> storage);

  /// Whoever keeps a share of this takes it over, and the slot turns to its spare.
  const std::shared_ptr<Storage>& storage(SlotId id) const { return slots_[id].storage; }

  /// Frees the large buffers, after a run. The next takes each in one piece, at the size it
  /// reached.
  void releaseLarge();

  /// Frees the memory, and forgets what was announced.
  void clear();
  void clear(SlotId id) { slots_[id] = {}; }

 private:
  struct Slot {
    std::shared_ptr<Storage> storage;
    /// The largest size announced since the slot last grew.
    size_t wanted = 0;
    /// The largest size provided in this run, and in the last that ended with a release.
    size_t reached = 0;
    size_t usual = 0;
    /// What was taken over before. State that is carried from run to run alternates between the
    /// two.
    std::shared_ptr<Storage> spare;
  };

  std::vector<Slot> slots_;
  bool hasLarge_ = false;
};

}  // namespace heddle
