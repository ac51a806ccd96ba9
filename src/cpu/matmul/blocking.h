// How a matrix product is cut into the tiles of a kernel.
//
// The depth is never cut, so each tile is finished in one go and none waits for another. With
// 128-bit vectors a microkernel asks for few enough bytes per cycle that long panels can stream.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "base/shape.h"
#include "base/tensor.h"

namespace heddle::cpu {

constexpr size_t roundUp(size_t count, size_t multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

inline Shape shapeOfSizes(std::initializer_list<size_t> sizes) {
  return {sizes.begin(), sizes.end()};
}

/// Fails past what memory can address. It takes at most kMaxRank sizes, and allocates nothing.
size_t checkedProduct(std::initializer_list<size_t> sizes);

/// Brings a part of some packed weights into the cache, ahead of its first use. Small weights are
/// left alone, since those of a small model never leave the cache.
void fetchWeights(const Tensor& packed, std::span<const std::byte> part);

/// A length cut into blocks, of which only the last may be shorter.
class Cut {
 public:
  Cut() = default;
  /// Into as few blocks as `limit` allows, evened out, and multiples of `multiple`.
  Cut(size_t length, size_t limit, size_t multiple = 1);

  size_t blocks() const { return blocks_; }
  size_t blockLength() const { return blockLength_; }
  size_t first(size_t block) const { return block * blockLength_; }
  size_t lengthOf(size_t block) const { return std::min(blockLength_, length_ - first(block)); }

 private:
  size_t length_ = 0;
  size_t blockLength_ = 0;
  size_t blocks_ = 0;
};

inline constexpr size_t kMostSparseRows = 128;

struct ProductBlocks {
  ProductBlocks() = default;
  /// A tile takes at least `leastRows`, if there are so many. The more products share a kernel, the
  /// fewer tiles each needs.
  ProductBlocks(size_t rowCount, size_t depth, size_t panelCount, size_t leastRows = 1,
                size_t productCount = 1);

  /// Whether a product is large enough for micro/sparse_gemm.h to pay.
  static bool suitSparse(size_t rowCount, size_t depth, size_t panelCount);
  /// The blocks for such a product. They have at most kMostSparseRows rows.
  static ProductBlocks forSparse(size_t rowCount, size_t depth, size_t panelCount);

  /// Tiles are numbered down the rows first, so that consecutive ones read the same panels.
  size_t tiles() const { return rows.blocks() * panels.blocks(); }
  size_t rowBlock(size_t tile) const { return tile % rows.blocks(); }
  size_t panelBlock(size_t tile) const { return tile / rows.blocks() % panels.blocks(); }

  Cut rows;
  Cut panels;
  uint64_t tileCost = 0;
};

}  // namespace heddle::cpu
