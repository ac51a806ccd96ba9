// Compiling for a caller that must not block. compile() does the same in one call.
#pragma once

#include <memory>

#include "base/job.h"
#include "runtime/plan.h"

namespace heddle {

/// To learn which fusions were nearly made, and why not, set `target.nearMisses`.
///
/// Each piece of the job is a pass, the folding of a node, a kernel with any plans inside it, or a
/// few megabytes of a large matrix that is packed.
JobPtr<std::shared_ptr<const Plan>> startCompiling(Graph graph, const Target& target);

}  // namespace heddle
