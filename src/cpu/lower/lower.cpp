#include "cpu/lower/lower.h"

#include "cpu/lower/byte_steps.h"
#include "cpu/lower/gates.h"
#include "cpu/lower/gradients.h"
#include "cpu/lower/half_storage.h"
#include "cpu/lower/pointwise_depthwise.h"
#include "cpu/lower/pools.h"
#include "cpu/lower/products.h"
#include "cpu/lower/quantized.h"
#include "cpu/lower/recurrent.h"
#include "passes/fuse/elementwise_program.h"
#include "passes/layout/heads.h"
#include "passes/passes.h"

namespace heddle::cpu {

Graph lower(Graph graph, bool optimize, NearMisses* report) {
  if (optimize) graph = lowerHalfLookUps(lowerHalfCaches(absorbHeadLayouts(std::move(graph))));
  graph = lowerRecurrent(std::move(graph));
  graph = lowerQuantized(std::move(graph), optimize, report);
  graph = lowerConvolutions(std::move(graph));
  graph = lowerPools(std::move(graph));
  graph = lowerGradients(std::move(graph));
  if (!optimize) return graph;
  // Each reader of a value has been given a Transpose of its own.
  graph = mergeDuplicates(sinkTransposes(std::move(graph)));
  graph = lowerGates(keepInBytes(std::move(graph)), report);
  // The Transposes between a convolution and its epilogue have cancelled, so the two can fuse.
  graph = fuseIntoIntegerProducts(std::move(graph));
  graph = fuseIntoIntegerProducts(fuseIntoProducts(std::move(graph)));
  return fusePointwiseIntoDepthwise(fuseElementwise(std::move(graph), epiloguePosition), report);
}

}  // namespace heddle::cpu
