#include "webgpu/planners/tiles.h"

#include <algorithm>
#include <limits>

#include "webgpu/families.h"

namespace heddle::webgpu {
namespace {

/// Up to here, a tile would be mostly empty, and each element is better a reduction of its own.
constexpr int64_t kMostVectorRows = 4;

/// What a workgroup does before and after its loop takes as long as this much depth.
constexpr double kDepthOfEdges = 8;
/// In nanoseconds: the dispatch that joins parts, and each of their elements on one core.
constexpr double kJoinTime = 4000;
constexpr double kPartElementTime = 0.25;

struct Tiling {
  const Tile* tile = nullptr;
  int64_t parts = 1;
  int64_t partDepth = 0;
  int64_t groups = 0;
};

Tiling tilingOf(const Product& product, const Tile& tile, int64_t mostParts) {
  const int64_t steps = std::max<int64_t>(ceilDiv(product.depth, tile.depth), 1);
  const int64_t partSteps = ceilDiv(steps, mostParts);
  const int64_t parts = ceilDiv(steps, partSteps);
  const int64_t tiles =
      ceilDiv(product.rows, tile.rows()) * ceilDiv(product.columns, tile.columns());
  return {&tile, parts, partSteps * tile.depth, product.batch * tiles * parts};
}

/// Large tiles load least, but only small ones, or parts, give a small product to every core.
double expectedTime(const Tiling& tiling, int64_t resultSize, int64_t cores) {
  const Tile& tile = *tiling.tile;
  const auto others = static_cast<double>(ceilDiv(tiling.groups, cores) - 1);
  const double time =
      (static_cast<double>(tiling.partDepth) + kDepthOfEdges) * (tile.latency + others * tile.cost);
  if (tiling.parts == 1) return time;
  return time + kJoinTime +
         kPartElementTime * static_cast<double>(tiling.parts * resultSize) /
             static_cast<double>(cores);
}

bool takesMatrices(const Launch& launch, const Product& product) {
  return product.hasHalves && !launch.variants.matrixTiles.empty();
}

Tiling bestTiling(const Launch& launch, const Product& product, int64_t partStride) {
  const Variants& variants = launch.variants;
  const bool canSplit = product.gate.empty();
  Tiling best;
  double least = std::numeric_limits<double>::infinity();
  for (const Tile& tile :
       takesMatrices(launch, product) ? variants.matrixTiles : variants.productTiles) {
    for (const int64_t parts : variants.productParts) {
      const Tiling tiling =
          tilingOf(product, tile, canSplit && launch.fitsWords(parts * partStride) ? parts : 1);
      const double time = expectedTime(tiling, partStride, variants.cores);
      if (time >= least) continue;
      best = tiling;
      least = time;
    }
  }
  return best;
}

Dispatch& addProduct(Launch& launch, Slots reads, Slot target, const Product& product, Form form,
                     const Tiling& tiling, int64_t partStride) {
  const bool isGated = !product.gate.empty();
  Dispatch& dispatch =
      launch.dispatch(product.shader, reads, {target})
          .define("FORM", form == Form::Rows               ? "multiplyRows"
                          : takesMatrices(launch, product) ? "multiplyMatrices"
                                                           : "multiplyTile")
          .define("THREADS", form == Form::Tiles ? "TILE_THREADS" : "LANE_THREADS")
          .flag("GATED", isGated)
          .define("GATE", product.gate)
          .writesQuads(0, product.storesRows && product.columns % 4 == 0 && !isGated)
          .parameters({product.rows, product.columns, product.depth, tiling.parts, tiling.partDepth,
                       partStride, 0, 0});
  product.describe(dispatch, form);
  return dispatch;
}

double multiplyAddsOf(const Product& product) {
  return static_cast<double>(product.batch * product.rows * product.columns) *
         static_cast<double>(product.depth);
}

/// Defines the words of library/matrices.wgsl.
void defineMatrices(Dispatch& dispatch, const Tile& tile, const Variants& variants) {
  const int64_t subgroupsInRow = tile.rowThreads * tile.columnThreads / variants.subgroupSize / 2;
  dispatch.define("MATRIX_SIZE", variants.matrixSize)
      .define("MATRIX_ROWS", tile.rows() / 2 / variants.matrixSize)
      .define("MATRIX_COLUMNS", tile.columns() / subgroupsInRow / variants.matrixSize);
}

void planTiles(Launch& launch, Slots reads, const Product& product) {
  const int64_t size = sizeBetween(launch.out(), 0);
  const int64_t partStride = 4 * ceilDiv(size, 4);
  const Tiling tiling = bestTiling(launch, product, partStride);
  const Slot target = tiling.parts > 1 ? launch.temporary({tiling.parts, partStride}, product.parts)
                                       : launch.result();
  Dispatch& dispatch = addProduct(launch, reads, target, product, Form::Tiles, tiling, partStride);
  defineTile(dispatch, *tiling.tile, product.unrollsDepth);
  if (takesMatrices(launch, product)) defineMatrices(dispatch, *tiling.tile, launch.variants);
  dispatch.workgroups(tiling.groups).multiplyAdds(multiplyAddsOf(product));
  if (tiling.parts == 1) return;
  launch.dispatch("join_parts", {target}, {launch.result()})
      .readsQuads(0, true)
      .writesQuads(0, size % 4 == 0)
      .parameters({size, tiling.parts, partStride})
      .elements(partStride / 4);
}

Dispatch& addRows(Launch& launch, Slots reads, const Product& product) {
  return addProduct(launch, reads, launch.result(), product, Form::Rows, {}, 0);
}

void planRows(Launch& launch, Slots reads, const Product& product) {
  const int64_t quads = product.batch * product.rows * ceilDiv(product.columns, 4);
  addRows(launch, reads, product)
      .lanes(quads, ceilDiv(product.depth, product.stretch), product.isAlongDepth, 1)
      .multiplyAdds(multiplyAddsOf(product));
}

}  // namespace

void planProduct(Launch& launch, Slots reads, const Product& product) {
  const bool hasRowsForm = product.stretch > 0;
  if (hasRowsForm && product.rows <= kMostVectorRows) return planRows(launch, reads, product);
  planTiles(launch, reads, product);
  if (hasRowsForm && launch.foresees && launch.mayHaveOneRow(*reads.begin()))
    addRows(launch, reads, product);
}

void defineTile(Dispatch& dispatch, const Tile& tile, bool unrollsDepth) {
  const int64_t elementsPerLoad = 4 * tile.rowThreads * tile.columnThreads;
  dispatch.define("ROW_THREADS", tile.rowThreads)
      .define("COLUMN_THREADS", tile.columnThreads)
      .define("ROW_QUADS", tile.rowQuads)
      .define("COLUMN_QUADS", tile.columnQuads)
      .define("DEPTH_QUADS", tile.depth / 4)
      .define("UNROLLED_QUADS", unrollsDepth ? tile.depth / 4 : 1)
      .define("LEFT_LOADS", tile.rows() * tile.depth / elementsPerLoad)
      .define("RIGHT_LOADS", tile.columns() * tile.depth / elementsPerLoad);
}

}  // namespace heddle::webgpu
