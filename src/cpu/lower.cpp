#include "cpu/lower.h"

#include "cpu/lower_expansions.h"
#include "cpu/lower_gradients.h"
#include "cpu/lower_pools.h"
#include "cpu/lower_products.h"
#include "cpu/lower_quantized.h"
#include "cpu/lower_recurrent.h"
#include "passes/elementwise_program.h"
#include "passes/heads.h"
#include "passes/passes.h"

namespace heddle::cpu {

Graph lower(Graph graph, bool optimize, NearMisses* report) {
  if (optimize) graph = absorbHeadLayouts(std::move(graph));
  graph = lowerRecurrent(std::move(graph));
  graph = lowerQuantized(std::move(graph), optimize, report);
  graph = lowerConvolutions(std::move(graph));
  graph = lowerPools(std::move(graph));
  graph = lowerGradients(std::move(graph));
  if (!optimize) return graph;
  // Each reader of a value has been given a Transpose of its own.
  graph = mergeDuplicates(sinkTransposes(std::move(graph)));
  // The Transposes between a convolution and its epilogue have cancelled, so the two can fuse.
  graph = fuseIntoIntegerProducts(std::move(graph));
  graph = fuseIntoIntegerProducts(fuseIntoProducts(std::move(graph)));
  return fuseExpansions(fuseElementwise(std::move(graph), epiloguePosition), report);
}

}  // namespace heddle::cpu
