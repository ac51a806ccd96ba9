// Reading an operand as if it had been broadcast to the result's shape, a strip at a time.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "base/shape.h"

namespace heddle::cpu {

/// Maps positions in a result to an operand's elements. Adjacent axes that are all stretched, or
/// all not, count as one.
class Broadcast {
 public:
  Broadcast() = default;
  /// The result is not empty.
  Broadcast(std::span<const int64_t> operand, std::span<const int64_t> result);

  /// The length of the rows in which elements are either adjacent or all the same one.
  size_t rowLength() const { return axes_[0].size; }

  /// Positions that differ by a multiple of this have the same element.
  size_t period() const { return period_; }

  /// A position from which `count` elements are the same as those from `first`. Strips that hold
  /// the same elements mostly get the same one.
  size_t phaseOf(size_t first, size_t count) const {
    const size_t column = axes_[0].stride == 0 ? first % rowLength() : 0;
    return (column + count <= rowLength() ? first - column : first) % period_;
  }

  /// The index in the operand of the element for one position.
  size_t indexOf(size_t position) const;

  /// The elements for `count` positions from `first`: in the operand itself if they are adjacent
  /// there, else copied to `buffer`. An element is `width` bytes.
  const std::byte* read(const std::byte* operand, size_t width, size_t first, size_t count,
                        std::byte* buffer) const;

 private:
  struct Axis {
    size_t size = 1;
    size_t stride = 1;
  };

  /// The innermost first.
  std::array<Axis, kMaxRank> axes_;
  size_t rank_ = 1;
  size_t period_ = 1;
};

/// Remembers which strip of an operand was read last. A scalar or a short row is then laid out once
/// and serves strip after strip.
struct StripReader {
  /// Whether the elements for `count` positions from `first` have to be read afresh.
  bool moveTo(const Broadcast& broadcast, size_t first, size_t count) {
    const size_t wanted = broadcast.phaseOf(first, count);
    if (wanted == phase && count <= length) return false;
    phase = wanted;
    length = count;
    return true;
  }

  size_t phase = 0;
  size_t length = 0;
};

/// Where a result is cut into strips. Long rows are read where they lie, one at a time, and a strip
/// of short ones holds whole rows.
class StripCut {
 public:
  StripCut() = default;
  /// `row` is the least rowLength of the operands.
  StripCut(size_t row, size_t longest)
      : longest_(longest), segment_(row >= longest / 2 ? row : longest / row * row) {}

  size_t lengthAt(size_t position, size_t end) const {
    return std::min({longest_, segment_ - position % segment_, end - position});
  }

 private:
  size_t longest_ = 1;
  /// No strip crosses a multiple of this position.
  size_t segment_ = 1;
};

}  // namespace heddle::cpu
