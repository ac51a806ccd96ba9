// The mark on a gradient that holds only while its operator is in training. Freezing, which takes
// the operator out of training, refuses a graph that has one. It computes nothing, and is in no
// registry.
#pragma once

#include <string_view>

#include "graph/builder.h"

namespace heddle::ops {

inline constexpr std::string_view kOnlyInTraining = "heddle.OnlyInTraining";

Value onlyInTraining(Value gradient);

}  // namespace heddle::ops
