// Freezing.

#include "api/freeze.h"

#include <memory>

#include "boundary.h"
#include "gpu.h"
#include "graph_handle.h"

namespace heddle::js {
namespace {

/// Fills the empty object `stats`.
std::unique_ptr<GraphHandle> graphFreeze(const GraphHandle& handle, const val& switches,
                                         val stats) {
  const Graph& graph = *handle.graph;
  fetchVariables(graph);
  Frozen frozen = freeze(graph, {.removeTrainingOps = switches["removeTrainingOps"].isTrue(),
                                 .foldConstants = switches["foldConstants"].isTrue(),
                                 .removeDeadCode = switches["removeDeadCode"].isTrue(),
                                 .fuse = switches["fuse"].isTrue(),
                                 .dispatchBound = switches["dispatchBound"].isTrue()});
  stats.set("nodesBefore", frozen.stats.nodesBefore);
  stats.set("nodesAfter", frozen.stats.nodesAfter);
  stats.set("trainingOpsRemoved", frozen.stats.trainingOpsRemoved);
  stats.set("constantsFolded", frozen.stats.constantsFolded);
  stats.set("deadNodesRemoved", frozen.stats.deadNodesRemoved);
  stats.set("opsFused", frozen.stats.opsFused);
  stats.set("bytesBefore", frozen.stats.bytesBefore);
  stats.set("bytesAfter", frozen.stats.bytesAfter);
  return std::make_unique<GraphHandle>(std::move(frozen.graph));
}

}  // namespace

EMSCRIPTEN_BINDINGS(freeze) { expose<graphFreeze>("graphFreeze"); }

}  // namespace heddle::js
