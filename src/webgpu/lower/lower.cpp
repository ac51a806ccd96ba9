#include "webgpu/lower/lower.h"

#include "passes/layout/heads.h"

namespace heddle::webgpu {

Graph lower(Graph graph, size_t maxBytes, NearMisses* report) {
  graph = packFilters(std::move(graph));
  graph = mergeGates(std::move(graph), maxBytes, report);
  graph = mergeRotations(mergeProjections(std::move(graph), maxBytes));
  return pairAppends(absorbHeadLayouts(std::move(graph)));
}

}  // namespace heddle::webgpu
