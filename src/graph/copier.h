// Copies the part of one graph that some values need into a builder, inferring types afresh.
#pragma once

#include <unordered_map>

#include "graph/builder.h"

namespace heddle {

class GraphCopier {
 public:
  /// With `keepNames`, the copies take the names of the originals.
  GraphCopier(const Graph& source, Builder& target, bool keepNames = false)
      : source_(source), target_(target), keepNames_(keepNames) {}

  /// Has `value` stand for a value of the source, and so cuts off what lies above that.
  void bind(ValueId original, Value value) { copies_[original] = value; }

  /// The copy of a value, made with all that it needs. Takes time in proportion to what it adds.
  /// Needing an input that is not bound is a `missing-input` error.
  Value copy(ValueId original);

  /// Adds the source's assignments, with all that they need.
  void copyAssignments();

  /// Adds all that the source's outputs and assignments need, and returns the outputs.
  Values copyAll();

 private:
  void record(ValueId original, Value value);

  const Graph& source_;
  Builder& target_;
  bool keepNames_;
  std::unordered_map<ValueId, Value> copies_;
};

}  // namespace heddle
