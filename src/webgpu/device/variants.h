// The forms and tile sizes that shaders take on one device. bindings/js/webgpu/variants.ts chooses
// them from the adapter's features and limits.
#pragma once

#include <cstdint>
#include <vector>

#include "base/shape.h"

namespace heddle::webgpu {

/// The part of a product that one workgroup computes; see shaders/library/tiles.wgsl.
struct Tile {
  int64_t rows() const { return 4 * rowThreads * rowQuads; }
  int64_t columns() const { return 4 * columnThreads * columnQuads; }

  int64_t rowThreads = 0;
  int64_t columnThreads = 0;
  /// A thread sums this many rows and columns, in fours.
  int64_t rowQuads = 0;
  int64_t columnQuads = 0;
  /// How much of the depth is in workgroup memory at a time.
  int64_t depth = 0;
  /// The nanoseconds that one unit of depth takes: for a workgroup that has a core to itself, and
  /// for each of many that share one.
  double latency = 0;
  double cost = 0;
};

struct Variants {
  /// Each product takes the tile and the number of parts of its depth that suit its sizes.
  std::vector<Tile> productTiles;
  Ints productParts;
  /// Those of products of float16 on subgroup matrices, if the device has these; their size, and
  /// that of a subgroup.
  std::vector<Tile> matrixTiles;
  int64_t matrixSize = 0;
  int64_t subgroupSize = 1;
  /// Its columns are as many as its depth.
  Tile attentionTile;
  /// How many workgroups the GPU is taken to work on at once, at full speed.
  int64_t cores = 1;
  /// The most multiply-adds in one dispatch, so that none runs long enough to meet a watchdog.
  double dispatchWork = 0;
  /// Whether shaders may use `dot4I8Packed`.
  bool packedDot = false;
};

}  // namespace heddle::webgpu
