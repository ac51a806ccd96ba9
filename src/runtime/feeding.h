// Whether a datum may be fed to an input, and the error if it may not.
#pragma once

#include <string_view>

#include "graph/graph.h"

namespace heddle {

/// Whether it is a tensor, a sequence or nothing as the type allows, and has its dtype.
bool isOfKindAndDtype(const Datum& datum, const ValueType& type);

/// Fails with `shape-mismatch` if only the shape is at fault, and else with `invalid-argument`.
/// `detail` ends the message.
[[noreturn]] void failToFeed(std::string_view input, const ValueType& type, const Datum& datum,
                             std::string_view detail = {});

}  // namespace heddle
