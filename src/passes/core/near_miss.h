// The report that tells a model's author why a fusion did not happen.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace heddle {

/// A place where the operators of a fusion were found, and were left as they are.
struct NearMiss {
  std::string_view rule;
  /// The name that the author gave to the last node of the match.
  std::string node;
  /// It names no node, so that the layers of a model give the same text.
  std::string reason;
};

/// A pass takes a pointer to one of these, which is null when nobody has asked for the report.
using NearMisses = std::vector<NearMiss>;

/// Adds an entry, unless `report` is null. The driver of patterns does this for its rules.
inline void reportNearMiss(NearMisses* report, std::string_view rule, const Node& node,
                           std::string_view reason) {
  if (report != nullptr) report->push_back({rule, node.name, std::string(reason)});
}

}  // namespace heddle
