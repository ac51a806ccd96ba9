#include "cpu/micro/copy.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "cpu/micro/simd.h"

namespace heddle::cpu {
namespace {

using simd::kLanes;
using simd::U32x4;

constexpr size_t kVectorBytes = sizeof(U32x4);

/// memcpy leaves WebAssembly for the host, which pays only for runs at least this long.
constexpr size_t kLongRunBytes = 512;

/// Calls `body(T{})` with T the unsigned integer of `width` bytes, and tells whether there is one.
template <class Body>
[[gnu::always_inline]] inline bool withWidth(size_t width, Body body) {
  switch (width) {
    case 1: body(uint8_t{}); return true;
    case 2: body(uint16_t{}); return true;
    case 4: body(uint32_t{}); return true;
    case 8: body(uint64_t{}); return true;
    default: return false;
  }
}

template <class T>
[[gnu::always_inline]] inline void copyOne(const std::byte* from, std::byte* to) {
  simd::store(to, simd::load<T>(from));
}

/// Copies in pieces of T, of which the last overlaps the one before. There is at least one.
template <class T>
[[gnu::always_inline]] inline void copyPieces(const std::byte* from, std::byte* to, size_t bytes) {
  const size_t last = bytes - sizeof(T);
  for (size_t i = 0; i < last; i += sizeof(T)) copyOne<T>(from + i, to + i);
  copyOne<T>(from + last, to + last);
}

[[gnu::always_inline]] inline void copyRun(const std::byte* from, std::byte* to, size_t bytes) {
  if (bytes >= kLongRunBytes) {
    std::memcpy(to, from, bytes);
  } else if (bytes >= kVectorBytes) {
    copyPieces<U32x4>(from, to, bytes);
  } else if (bytes >= sizeof(uint32_t)) {
    copyPieces<uint32_t>(from, to, bytes);
  } else if (bytes > 0) {
    copyPieces<uint8_t>(from, to, bytes);
  }
}

ptrdiff_t along(size_t steps, ptrdiff_t stride) { return static_cast<ptrdiff_t>(steps) * stride; }

/// For rows that are contiguous on both sides.
void copyRows(const std::byte* from, std::byte* to, CopyAxis rows, CopyAxis columns) {
  const size_t bytes = columns.count * static_cast<size_t>(columns.to);
  for (size_t row = 0; row < rows.count; ++row) {
    copyRun(from + along(row, rows.from), to + along(row, rows.to), bytes);
  }
}

/// For rows that each repeat one element.
void fillRows(const std::byte* from, std::byte* to, CopyAxis rows, CopyAxis columns) {
  for (size_t row = 0; row < rows.count; ++row) {
    fillElements(from + along(row, rows.from), static_cast<size_t>(columns.to), columns.count,
                 to + along(row, rows.to));
  }
}

template <class T>
void copyElements(const std::byte* from, std::byte* to, CopyAxis rows, CopyAxis columns) {
  // A block stays in the cache, so the longer loop may as well be the inner one.
  if (columns.count < 2 * kLanes && rows.count > columns.count) std::swap(rows, columns);
  for (size_t row = 0; row < rows.count; ++row) {
    ptrdiff_t source = along(row, rows.from);
    ptrdiff_t target = along(row, rows.to);
    for (size_t left = columns.count; left > 0; --left) {
      copyOne<T>(from + source, to + target);
      source += columns.from;
      target += columns.to;
    }
  }
}

[[gnu::always_inline]] inline void transpose4x4(const std::byte* from, ptrdiff_t fromStride,
                                                std::byte* to, ptrdiff_t toStride) {
  const auto a = simd::load<U32x4>(from);
  const auto b = simd::load<U32x4>(from + fromStride);
  const auto c = simd::load<U32x4>(from + 2 * fromStride);
  const auto d = simd::load<U32x4>(from + 3 * fromStride);
  const U32x4 abLow = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  const U32x4 abHigh = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  const U32x4 cdLow = __builtin_shufflevector(c, d, 0, 4, 1, 5);
  const U32x4 cdHigh = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  simd::store(to, __builtin_shufflevector(abLow, cdLow, 0, 1, 4, 5));
  simd::store(to + toStride, __builtin_shufflevector(abLow, cdLow, 2, 3, 6, 7));
  simd::store(to + 2 * toStride, __builtin_shufflevector(abHigh, cdHigh, 0, 1, 4, 5));
  simd::store(to + 3 * toStride, __builtin_shufflevector(abHigh, cdHigh, 2, 3, 6, 7));
}

/// For 32-bit elements whose columns are contiguous in the source, and whose rows are in the
/// target.
template <size_t kSquare>
void transposeBlock(const std::byte* from, std::byte* to, CopyAxis rows, CopyAxis columns) {
  if (rows.count < kSquare || columns.count < kSquare) {
    copyElements<uint32_t>(from, to, rows, columns);
    return;
  }
  // The last square of each axis steps back to overlap the one before, so there is no tail.
  for (size_t nextRow = 0; nextRow < rows.count; nextRow += kSquare) {
    const size_t row = std::min(nextRow, rows.count - kSquare);
    for (size_t nextColumn = 0; nextColumn < columns.count; nextColumn += kSquare) {
      const size_t column = std::min(nextColumn, columns.count - kSquare);
      const std::byte* source = from + row * sizeof(uint32_t) + along(column, columns.from);
      std::byte* target = to + along(row, rows.to) + column * sizeof(uint32_t);
      for (size_t i = 0; i < kSquare / kLanes; ++i) {
        for (size_t j = 0; j < kSquare / kLanes; ++j) {
          transpose4x4(source + i * kVectorBytes + along(j * kLanes, columns.from), columns.from,
                       target + along(i * kLanes, rows.to) + j * kVectorBytes, rows.to);
        }
      }
    }
  }
}

}  // namespace

BlockCopier blockCopierFor(size_t width, const CopyAxis& rows, const CopyAxis& columns) {
  const auto adjacent = static_cast<ptrdiff_t>(width);
  if (columns.to == adjacent) {
    if (columns.from == adjacent) return copyRows;
    if (columns.from == 0 && columns.count * width >= kVectorBytes) return fillRows;
    if (rows.from == adjacent && width == sizeof(uint32_t)) {
      // The cache lines of a power-of-two stride all fall into one set of L1, which holds eight.
      const bool narrow = std::min(rows.count, columns.count) < 2 * kLanes;
      return narrow ? transposeBlock<kLanes> : transposeBlock<2 * kLanes>;
    }
  }
  BlockCopier copier = nullptr;
  withWidth(width, [&]<class T>(T) { copier = copyElements<T>; });
  return copier;
}

void fillElements(const void* value, size_t width, size_t count, std::byte* to) {
  withWidth(width, [&]<class T>(T) {
    const T element = simd::load<T>(value);
    for (size_t i = 0; i < count; ++i) simd::store(to + i * sizeof(T), element);
  });
}

void gatherRuns(const std::byte* from, std::span<const size_t> offsets, size_t bytes,
                std::byte* to) {
  const bool done = withWidth(bytes, [&]<class T>(T) {
    for (size_t i = 0; i < offsets.size(); ++i) copyOne<T>(from + offsets[i], to + i * sizeof(T));
  });
  if (done) return;
  for (size_t i = 0; i < offsets.size(); ++i) copyRun(from + offsets[i], to + i * bytes, bytes);
}

void scatterRuns(const std::byte* from, std::span<const size_t> offsets, size_t bytes,
                 std::byte* to) {
  for (size_t i = 0; i < offsets.size(); ++i) copyRun(from + i * bytes, to + offsets[i], bytes);
}

}  // namespace heddle::cpu
