// Microkernels that move elements. They know an element's width, never its dtype, and every offset
// and stride is in bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace heddle::cpu {

/// One axis of a copy: its length, and how far a step along it goes in the source and the target.
struct CopyAxis {
  size_t count = 1;
  ptrdiff_t from = 0;
  ptrdiff_t to = 0;
};

using BlockCopier = void (*)(const std::byte* from, std::byte* to, CopyAxis rows, CopyAxis columns);

/// The quickest routine for blocks with these strides. Any is right for blocks of any size.
BlockCopier blockCopierFor(size_t width, const CopyAxis& rows, const CopyAxis& columns);

/// Copies a run of `bytes` for each step along an axis.
void copyRuns(const std::byte* from, std::byte* to, CopyAxis runs, size_t bytes);

/// Writes `count` copies of the element at `value`.
void fillElements(const void* value, size_t width, size_t count, std::byte* to);

/// Sets each offset to `start + i * step + indices[i] * stride`. Gives how many it has set: whole
/// vectors of them, or none if one of their indices is not from 0 up to `size`.
size_t offsetsOfIndices(std::span<const int64_t> indices, size_t size, size_t start, size_t step,
                        size_t stride, size_t* offsets);

/// Copies the run of `bytes` at each offset from `from`, one after the other, to `to`.
void gatherRuns(const std::byte* from, std::span<const size_t> offsets, size_t bytes,
                std::byte* to);

/// The reverse: consecutive runs go to the offsets from `to`. Of two with one offset, the later
/// stays.
void scatterRuns(const std::byte* from, std::span<const size_t> offsets, size_t bytes,
                 std::byte* to);

/// Loads a byte of each cache line. WebAssembly has no prefetch instruction, and loads with nothing
/// between them wait for memory together, where those of a microkernel wait a few at a time.
void fetchIntoCache(std::span<const std::byte> bytes);

}  // namespace heddle::cpu
