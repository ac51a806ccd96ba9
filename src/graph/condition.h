// What a shape rule demands of two sizes, where their symbols leave it undecided.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/dim.h"

namespace heddle {

struct Condition {
  /// `a` stretches to `b` if it is `b` or 1, and the two broadcast if either stretches to the
  /// other. `AsNamed` is an equality that the operator does not demand, but that its rule took from
  /// the sizes' names in order to give a simpler shape.
  enum class Kind : uint8_t { Equal, AtLeast, Stretches, Broadcasts, AsNamed };

  Kind kind;
  Dim a;
  Dim b;
};

using Conditions = std::vector<Condition>;

}  // namespace heddle
