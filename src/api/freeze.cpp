#include "api/freeze.h"

#include "cpu/backend.h"
#include "runtime/constant_evaluator.h"

namespace heddle {

Frozen freeze(const Graph& graph, const FreezeOptions& options) {
  ConstantEvaluator evaluator(graph, cpuBackend());
  return freeze(graph, options, std::ref(evaluator));
}

}  // namespace heddle
