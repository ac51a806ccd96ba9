#include "cpu/matmul/blocking.h"

#include <array>
#include <utility>

#include "cpu/micro/copy.h"
#include "cpu/micro/gemm.h"
#include "cpu/micro/sparse_gemm.h"

namespace heddle::cpu {
namespace {

/// The elements of a block of panels: 192 KiB, which leaves the rest of a small second-level cache
/// to the rows and the results that pass through.
constexpr size_t kPanelBlockElements = size_t{48} << 10;

/// Enough multiply-adds to hide the cost of starting a tile, and few enough to share among threads.
/// A small product is cut finer, so that its tiles still balance.
constexpr uint64_t kMostTileWork = uint64_t{1} << 21;
constexpr uint64_t kLeastTileWork = uint64_t{1} << 17;
constexpr uint64_t kWantedTiles = 16;

/// Keeps a convolution's table of rows, and the results that await an activation, in cache.
constexpr size_t kMostRows = 240;

}  // namespace

size_t checkedProduct(std::initializer_list<size_t> sizes) {
  std::array<int64_t, kMaxRank> dims{};
  std::ranges::copy(sizes, dims.begin());
  return elementCount(std::span(dims).first(sizes.size()));
}

void fetchWeights(const Tensor& packed, std::span<const std::byte> part) {
  constexpr size_t kFewestBytes = size_t{384} << 10;
  if (packed.bytes() >= kFewestBytes) fetchIntoCache(part);
}

Cut::Cut(size_t length, size_t limit, size_t multiple) : length_(length) {
  if (length == 0) return;
  const size_t longest = std::max(limit / multiple, size_t{1}) * multiple;
  const size_t fewest = (length - 1) / longest + 1;
  blockLength_ = std::min(roundUp((length - 1) / fewest + 1, multiple), length);
  blocks_ = (length - 1) / blockLength_ + 1;
}

ProductBlocks::ProductBlocks(size_t rowCount, size_t depth, size_t panelCount, size_t leastRows,
                             size_t productCount) {
  depth = std::max(depth, size_t{1});
  const uint64_t panelWork = uint64_t{depth} * kPanelWidth;
  const uint64_t tileWork =
      std::clamp(panelWork * rowCount * panelCount * productCount / kWantedTiles, kLeastTileWork,
                 kMostTileWork);
  const size_t fewestRows = std::max(std::min(leastRows, rowCount), size_t{1});
  const auto affordable = static_cast<size_t>(tileWork / panelWork / fewestRows);
  const size_t fitting =
      std::min(kPanelBlockElements / kPanelWidth / depth, std::max(affordable, kPanelsAtOnce));
  // Few rows read each panel only once, so for them it need not stay in cache.
  const bool inFours = fitting >= kPanelsAtOnce || rowCount <= gemmTileRows();
  panels = Cut(panelCount, fitting, inFours ? kPanelsAtOnce : 1);

  const uint64_t rowCost = panelWork * std::max(panels.blockLength(), size_t{1});
  const auto wanted = static_cast<size_t>(std::min<uint64_t>(tileWork / rowCost, kMostRows));
  rows = Cut(rowCount, std::max(wanted, leastRows), gemmTileRows());
  tileCost = rowCost * rows.blockLength();
}

bool ProductBlocks::suitSparse(size_t rowCount, size_t depth, size_t panelCount) {
  // Rows share the copying of weights, columns share the masks, and the work repays the sample.
  constexpr size_t kFewestRows = 32;
  constexpr size_t kShortestSide = 64;
  constexpr uint64_t kLeastWork = uint64_t{1} << 22;
  const size_t columns = panelCount * kPanelWidth;
  return rowCount >= kFewestRows && std::min(depth, columns) >= kShortestSide &&
         uint64_t{rowCount} * depth * columns >= kLeastWork;
}

ProductBlocks ProductBlocks::forSparse(size_t rowCount, size_t depth, size_t panelCount) {
  constexpr size_t kFewestTiles = 8;
  // The rows and the strips of a block, from the quickest on one thread to the easiest to share.
  constexpr std::pair<size_t, size_t> kSizes[] = {{kMostSparseRows, 3},
                                                  {kMostSparseRows, 2},
                                                  {kMostSparseRows / 2, 2},
                                                  {kMostSparseRows / 2, 1}};
  ProductBlocks blocks;
  for (const auto& [rows, strips] : kSizes) {
    blocks.rows = Cut(rowCount, rows);
    blocks.panels = Cut(panelCount, strips * kStripPanels, kStripPanels);
    if (blocks.tiles() >= kFewestTiles) break;
  }
  blocks.tileCost =
      uint64_t{blocks.rows.blockLength()} * depth * blocks.panels.blockLength() * kPanelWidth / 2;
  return blocks;
}

}  // namespace heddle::cpu
