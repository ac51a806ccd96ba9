#include "webgpu/lower/lower.h"

#include "passes/layout/heads.h"
#include "webgpu/lower/quantized.h"

namespace heddle::webgpu {

Graph lower(Graph graph, size_t maxBytes, NearMisses* report) {
  graph = recognizeDynamicProducts(std::move(graph), maxBytes);
  graph = packFilters(lowerQuantized(std::move(graph), true, report));
  graph = mergeGates(std::move(graph), maxBytes, report);
  graph = packDynamicProducts(mergeProjections(std::move(graph), maxBytes));
  graph = mergeRotations(std::move(graph));
  return pairAppends(absorbHeadLayouts(std::move(graph)));
}

}  // namespace heddle::webgpu
