#include "cpu/common/broadcast.h"

#include <algorithm>

#include "cpu/micro/copy.h"

namespace heddle::cpu {

Broadcast::Broadcast(std::span<const int64_t> operand, std::span<const int64_t> result) {
  size_t stride = 1;
  size_t positions = 1;
  for (size_t back = 1; back <= result.size(); ++back) {
    const auto size = static_cast<size_t>(result[result.size() - back]);
    if (size == 1) continue;
    const bool stretched = back > operand.size() || operand[operand.size() - back] == 1;
    if (positions > 1 && stretched == (axes_[rank_ - 1].stride == 0)) {
      axes_[rank_ - 1].size *= size;
    } else {
      if (positions > 1) ++rank_;
      axes_[rank_ - 1] = {size, stretched ? 0 : stride};
    }
    positions *= size;
    if (!stretched) {
      stride *= size;
      period_ = positions;
    }
  }
}

size_t Broadcast::indexOf(size_t position) const {
  size_t index = 0;
  for (size_t axis = 0; axis < rank_; position /= axes_[axis++].size) {
    index += position % axes_[axis].size * axes_[axis].stride;
  }
  return index;
}

const std::byte* Broadcast::read(const std::byte* operand, size_t width, size_t first, size_t count,
                                 std::byte* buffer) const {
  std::array<size_t, kMaxRank> index{};
  size_t row = 0;
  for (size_t axis = 0, rest = first; axis < rank_; rest /= axes_[axis++].size) {
    index[axis] = rest % axes_[axis].size;
    if (axis > 0) row += index[axis] * axes_[axis].stride;
  }
  const bool adjacent = axes_[0].stride != 0;
  size_t column = index[0];
  if (adjacent && count <= rowLength() - column) return operand + (row + column) * width;

  const auto bytes = [&](size_t elements) { return static_cast<ptrdiff_t>(elements * width); };
  for (size_t done = 0; done < count; column = 0) {
    const size_t length = std::min(rowLength() - column, count - done);
    // Whole rows are copied together, as far as the next axis goes.
    const size_t rows =
        length < rowLength() ? 1 : std::min((count - done) / length, axes_[1].size - index[1]);
    const CopyAxis down{rows, bytes(axes_[1].stride), bytes(length)};
    const CopyAxis across{length, bytes(axes_[0].stride), bytes(1)};
    blockCopierFor(width, down, across)(operand + (row + column * axes_[0].stride) * width,
                                        buffer + done * width, down, across);
    done += rows * length;
    for (size_t axis = 1, steps = rows; axis < rank_; ++axis, steps = 1) {
      row += steps * axes_[axis].stride;
      index[axis] += steps;
      if (index[axis] < axes_[axis].size) break;
      row -= axes_[axis].stride * axes_[axis].size;
      index[axis] = 0;
    }
  }
  return buffer;
}

}  // namespace heddle::cpu
