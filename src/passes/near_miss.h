// The report that tells a model's author why a fusion did not happen.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace heddle {

/// A place where the operators of a fusion were found, and were left as they are.
struct NearMiss {
  std::string_view rule;
  /// The name that the author gave to the last node of the match.
  std::string node;
  std::string reason;
};

/// A pass takes a pointer to one of these, which is null when nobody has asked for the report.
using NearMisses = std::vector<NearMiss>;

}  // namespace heddle
