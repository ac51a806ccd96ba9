#include "cpu/common/strided_copy.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace heddle::cpu {
namespace {

/// Contiguous runs are streamed, so their tiles need only be short enough to yield between.
constexpr size_t kStreamedTileBytes = size_t{64} << 10;

/// Any other tile comes back to its cache lines, so its source and target together must fit L1.
constexpr size_t kBlockedTileBytes = size_t{8} << 10;

/// The side of a transposed tile: enough to use whole cache lines in both directions.
constexpr size_t kTransposedSide = 32;

/// A block with fewer elements takes longer to find than to copy.
constexpr size_t kSmallBlock = 32;

size_t blocksIn(size_t count, size_t block) { return (count + block - 1) / block; }

/// The axes that have more than one element, with neighbours that act as one joined.
std::vector<CopyAxis> mergedAxes(int64_t width, const ops::StridedView& source,
                                 const ops::StridedView& target) {
  std::vector<CopyAxis> axes;
  for (size_t i = 0; i < source.shape.size(); ++i) {
    const int64_t count = source.shape[i];
    if (count == 1) continue;
    const int64_t from = source.strides[i] * width;
    const int64_t to = target.strides[i] * width;
    CopyAxis axis{static_cast<size_t>(count), static_cast<ptrdiff_t>(from),
                  static_cast<ptrdiff_t>(to)};
    if (!axes.empty() && axes.back().from == from * count && axes.back().to == to * count) {
      axis.count *= axes.back().count;
      axes.pop_back();
    }
    axes.push_back(axis);
  }
  return axes;
}

/// Removes the innermost axis, or gives one of length 1 if none is left.
CopyAxis takeLast(std::vector<CopyAxis>& axes) {
  if (axes.empty()) return {};
  const CopyAxis last = axes.back();
  axes.pop_back();
  return last;
}

}  // namespace

StridedCopy::StridedCopy(size_t width, const ops::StridedView& source,
                         const ops::StridedView& target) {
  if (std::ranges::find(source.shape, 0) != source.shape.end()) return;
  auto adjacent = static_cast<ptrdiff_t>(width);
  fromOffset_ = static_cast<ptrdiff_t>(source.offset) * adjacent;
  toOffset_ = static_cast<ptrdiff_t>(target.offset) * adjacent;

  outer_ = mergedAxes(adjacent, source, target);
  columns_ = takeLast(outer_);
  // A few adjacent elements that fill a wider one move as that.
  const size_t runBytes = columns_.count * width;
  if (columns_.from == adjacent && columns_.to == adjacent && runBytes <= sizeof(uint64_t) &&
      std::has_single_bit(runBytes)) {
    width = runBytes;
    adjacent = static_cast<ptrdiff_t>(width);
    columns_ = takeLast(outer_);
  }
  const bool streamed = columns_.from == adjacent || columns_.from == 0;
  const auto contiguous = std::ranges::find(outer_, adjacent, &CopyAxis::from);
  const bool transposed = !streamed && contiguous != outer_.end();
  if (transposed) {
    rows_ = *contiguous;
    outer_.erase(contiguous);
  } else {
    rows_ = takeLast(outer_);
  }

  // A very small block takes a longer axis as its rows.
  const bool layered = rows_.count * columns_.count < kSmallBlock && !outer_.empty() &&
                       outer_.back().count > rows_.count;
  if (layered) layers_ = std::exchange(rows_, takeLast(outer_));

  const size_t room =
      (streamed && !layered ? kStreamedTileBytes : kBlockedTileBytes) / width / layers_.count;
  const size_t leastRows = transposed && !layered ? std::min(rows_.count, kTransposedSide) : 1;
  tileColumns_ = std::min(columns_.count, room / leastRows);
  tileRows_ = std::min(rows_.count, room / tileColumns_);
  tiles_ = blocksIn(rows_.count, tileRows_) * blocksIn(columns_.count, tileColumns_);
  for (const CopyAxis& axis : outer_) tiles_ *= axis.count;
  copier_ = blockCopierFor(width, rows_, columns_);
}

void StridedCopy::run(const std::byte* from, std::byte* to, size_t first, size_t last) const {
  const size_t columnBlocks = blocksIn(columns_.count, tileColumns_);
  const size_t rowBlocks = blocksIn(rows_.count, tileRows_);
  for (size_t tile = first; tile < last; ++tile) {
    ptrdiff_t source = fromOffset_;
    ptrdiff_t target = toOffset_;
    size_t rest = tile;
    // Takes the tile's place along one axis from its number, and gives the part of the axis in it.
    const auto enter = [&](CopyAxis axis, size_t blocks, size_t block) {
      const size_t start = rest % blocks * block;
      rest /= blocks;
      source += static_cast<ptrdiff_t>(start) * axis.from;
      target += static_cast<ptrdiff_t>(start) * axis.to;
      axis.count = std::min(block, axis.count - start);
      return axis;
    };
    const CopyAxis columns = enter(columns_, columnBlocks, tileColumns_);
    const CopyAxis rows = enter(rows_, rowBlocks, tileRows_);
    for (size_t i = outer_.size(); i-- > 0;) enter(outer_[i], outer_[i].count, 1);
    for (size_t i = 0; i < layers_.count; ++i, source += layers_.from, target += layers_.to) {
      copier_(from + source, to + target, rows, columns);
    }
  }
}

}  // namespace heddle::cpu
