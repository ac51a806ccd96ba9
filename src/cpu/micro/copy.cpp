#include "cpu/micro/copy.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

#include "cpu/micro/simd.h"

namespace heddle::cpu {
namespace {

using simd::kLanes;
using simd::U32x4;

using Bytes = uint8_t __attribute__((vector_size(16)));

constexpr size_t kVectorBytes = sizeof(U32x4);

/// Fewer pixels do not repay working out how to pick their bytes.
constexpr size_t kFewestRegrouped = 64;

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

/// Calls `body(copy)`, where `copy(from, to)` is the quickest way to copy a run of `bytes`. A short
/// run is two pieces that overlap.
template <class Body>
[[gnu::always_inline]] inline void withRunCopier(size_t bytes, Body body) {
  const auto inPieces = [&]<class T>(T) {
    body([last = bytes - sizeof(T)](const std::byte* from, std::byte* to) {
      copyOne<T>(from, to);
      copyOne<T>(from + last, to + last);
    });
  };
  if (bytes >= kVectorBytes) {
    body([bytes](const std::byte* from, std::byte* to) {
      if (bytes >= kLongRunBytes) return static_cast<void>(std::memcpy(to, from, bytes));
      const size_t last = bytes - kVectorBytes;
#pragma nounroll
      for (size_t i = 0; i < last; i += kVectorBytes) copyOne<U32x4>(from + i, to + i);
      copyOne<U32x4>(from + last, to + last);
    });
  } else {
    withWidth(std::bit_floor(bytes), inPieces);
  }
}

ptrdiff_t along(size_t steps, ptrdiff_t stride) { return static_cast<ptrdiff_t>(steps) * stride; }

/// For rows that are contiguous on both sides.
void copyRows(const std::byte* from, std::byte* to, CopyAxis rows, CopyAxis columns) {
  copyRuns(from, to, rows, columns.count * static_cast<size_t>(columns.to));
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
#pragma clang loop vectorize(disable) unroll_count(4)
    for (size_t left = columns.count; left > 0; --left) {
      copyOne<T>(from + source, to + target);
      source += columns.from;
      target += columns.to;
    }
  }
}

[[gnu::noinline]] BlockCopier elementCopierFor(size_t width) {
  BlockCopier copier = nullptr;
  withWidth(width, [&]<class T>(T) { copier = copyElements<T>; });
  return copier;
}

[[gnu::always_inline]] inline void transpose4x4(const std::byte* from, ptrdiff_t fromStride,
                                                std::byte* to, ptrdiff_t toStride) {
  const auto a = simd::load<U32x4>(from);
  const auto b = simd::load<U32x4>(from + fromStride);
  const auto c = simd::load<U32x4>(from + 2 * fromStride);
  const auto d = simd::load<U32x4>(from + 3 * fromStride);
  for (const U32x4 column : simd::transposed(a, b, c, d)) {
    simd::store(to, column);
    to += toStride;
  }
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

/// The bytes of `vector` at these indices, and zero for an index past its end.
[[gnu::always_inline]] inline Bytes swizzle(Bytes vector, Bytes indices) {
#ifdef __wasm_simd128__
  return std::bit_cast<Bytes>(
      wasm_i8x16_swizzle(std::bit_cast<v128_t>(vector), std::bit_cast<v128_t>(indices)));
#else
  Bytes picked{};
  for (size_t i = 0; i < kVectorBytes; ++i)
    picked[i] = indices[i] < kVectorBytes ? vector[indices[i]] : 0;
  return picked;
#endif
}

/// Whether the elements along `channels` are adjacent on one side, and make up pixels that follow
/// each other there. The other side has a plane for each channel.
bool splitsPixels(const CopyAxis& channels, const CopyAxis& pixels, ptrdiff_t width) {
  return channels.from == width && pixels.from == along(channels.count, width) &&
         pixels.to == width;
}
bool joinsPixels(const CopyAxis& channels, const CopyAxis& pixels, ptrdiff_t width) {
  return channels.to == width && pixels.to == along(channels.count, width) && pixels.from == width;
}

/// Moves between planes and pixels of kChannels, which are the columns if the pixels are the
/// target, and else the rows. That many vectors go in, and each that comes out picks its bytes from
/// all.
template <size_t kChannels>
void regroup(const std::byte* from, std::byte* to, CopyAxis rows, CopyAxis columns) {
  const auto width = static_cast<size_t>(columns.to);
  const bool joins = columns.count == kChannels && joinsPixels(columns, rows, columns.to);
  const CopyAxis channels = joins ? columns : rows;
  CopyAxis pixels = joins ? rows : columns;
  const size_t lanes = kVectorBytes / width;

  if (channels.count == kChannels && pixels.count >= lanes &&
      (joins || splitsPixels(rows, columns, columns.to))) {
    uint8_t sources[kChannels * kVectorBytes];
    size_t inPixels = 0;
#pragma nounroll
    for (size_t pixel = 0; pixel < kVectorBytes; pixel += width) {
#pragma nounroll
      for (size_t plane = 0; plane < sizeof sources; plane += kVectorBytes) {
#pragma clang loop vectorize(disable) unroll(disable)
        for (size_t inPlanes = plane + pixel; inPlanes < plane + pixel + width;
             ++inPlanes, ++inPixels) {
          sources[joins ? inPixels : inPlanes] = static_cast<uint8_t>(joins ? inPlanes : inPixels);
        }
      }
    }
    Bytes indices[kChannels][kChannels];
    for (size_t i = 0; i < kChannels * kChannels; ++i) {
      indices[i / kChannels][i % kChannels] =
          simd::load<Bytes>(sources + i / kChannels * kVectorBytes) -
          static_cast<uint8_t>(i % kChannels * kVectorBytes);
    }
    const ptrdiff_t fromStep = joins ? channels.from : ptrdiff_t{kVectorBytes};
    const ptrdiff_t toStep = joins ? ptrdiff_t{kVectorBytes} : channels.to;
    for (; pixels.count >= lanes; pixels.count -= lanes) {
      Bytes vectors[kChannels];
      for (size_t i = 0; i < kChannels; ++i)
        vectors[i] = simd::load<Bytes>(from + along(i, fromStep));
      for (size_t out = 0; out < kChannels; ++out) {
        Bytes picked{};
        for (size_t i = 0; i < kChannels; ++i) picked |= swizzle(vectors[i], indices[out][i]);
        simd::store(to + along(out, toStep), picked);
      }
      from += along(lanes, pixels.from);
      to += along(lanes, pixels.to);
    }
  }
  elementCopierFor(width)(from, to, channels, pixels);
}

}  // namespace

BlockCopier blockCopierFor(size_t width, const CopyAxis& rows, const CopyAxis& columns) {
  const auto adjacent = static_cast<ptrdiff_t>(width);
  const bool joins = joinsPixels(columns, rows, adjacent) && rows.count >= kFewestRegrouped;
  if (joins || (splitsPixels(rows, columns, adjacent) && columns.count >= kFewestRegrouped)) {
    const size_t channels = joins ? columns.count : rows.count;
    if (channels == 2) return regroup<2>;
    if (channels == 3) return regroup<3>;
    if (channels == 4 && width < sizeof(uint32_t)) return regroup<4>;
  }
  if (columns.to == adjacent) {
    if (columns.from == adjacent) return copyRows;
    if (columns.from == 0 && columns.count * width >= kVectorBytes) return fillRows;
    if (rows.from == adjacent && width == sizeof(uint32_t)) {
      // The cache lines of a power-of-two stride all fall into one set of L1, which holds eight.
      const bool narrow = std::min(rows.count, columns.count) < 2 * kLanes;
      return narrow ? transposeBlock<kLanes> : transposeBlock<2 * kLanes>;
    }
  }
  return elementCopierFor(width);
}

void copyRuns(const std::byte* from, std::byte* to, CopyAxis runs, size_t bytes) {
  const bool isOneElement = bytes <= sizeof(uint64_t) && std::has_single_bit(bytes);
  if (isOneElement && runs.from == 0 && std::cmp_equal(runs.to, bytes)) {
    return fillElements(from, bytes, runs.count, to);
  }
  withRunCopier(bytes, [&](auto copy) {
#pragma nounroll
    for (size_t i = 0; i < runs.count; ++i)
      copy(from + along(i, runs.from), to + along(i, runs.to));
  });
}

[[gnu::noinline]] void fillElements(const void* value, size_t width, size_t count, std::byte* to) {
  withWidth(width, [&]<class T>(T) {
    const T element = simd::load<T>(value);
    for (size_t i = 0; i < count; ++i) simd::store(to + i * sizeof(T), element);
  });
}

size_t offsetsOfIndices(std::span<const int64_t> indices, size_t size, size_t start, size_t step,
                        size_t stride, size_t* offsets) {
  using Offsets = size_t __attribute__((vector_size(kLanes * sizeof(size_t))));
  const size_t count = indices.size() / kLanes * kLanes;
  Offsets starts = start + Offsets{0, 1, 2, 3} * step;
  U32x4 highBits{};
  U32x4 greatest{};
  for (size_t i = 0; i < count; i += kLanes, starts += kLanes * step) {
    const auto first = simd::load<U32x4>(&indices[i]);
    const auto second = simd::load<U32x4>(&indices[i + 2]);
    const U32x4 low = __builtin_shufflevector(first, second, 0, 2, 4, 6);
    highBits |= first | second;
    greatest = __builtin_elementwise_max(greatest, low);
    const Offsets found = starts + __builtin_convertvector(low, Offsets) * stride;
    std::memcpy(offsets + i, &found, sizeof found);
  }
  return (highBits[1] | highBits[3]) == 0 && __builtin_reduce_max(greatest) < size ? count : 0;
}

void gatherRuns(const std::byte* from, std::span<const size_t> offsets, size_t bytes,
                std::byte* to) {
  const bool done = withWidth(bytes, [&]<class T>(T) {
    for (size_t i = 0; i < offsets.size(); ++i) copyOne<T>(from + offsets[i], to + i * sizeof(T));
  });
  if (done) return;
  withRunCopier(bytes, [&](auto copy) {
#pragma nounroll
    for (size_t i = 0; i < offsets.size(); ++i) copy(from + offsets[i], to + i * bytes);
  });
}

void scatterRuns(const std::byte* from, std::span<const size_t> offsets, size_t bytes,
                 std::byte* to) {
  withRunCopier(bytes, [&](auto copy) {
#pragma nounroll
    for (size_t i = 0; i < offsets.size(); ++i) copy(from + i * bytes, to + offsets[i]);
  });
}

[[gnu::noinline]] void fetchIntoCache(std::span<const std::byte> bytes) {
  constexpr size_t kCacheLine = 64;
  std::byte all{};
#pragma clang loop vectorize(disable) unroll(disable)
  for (size_t at = 0; at < bytes.size(); at += kCacheLine) all |= bytes[at];
  // Keeps compilers from dropping the loads.
  [[maybe_unused]] const volatile std::byte kept = all;
}

}  // namespace heddle::cpu
