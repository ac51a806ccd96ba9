// The product of micro/gemm.h for a left operand of which much is zero, as it is after a ReLU.
//
// The zeros differ from row to row, so a tile of registers is one row by a strip of several panels,
// and it visits only the elements whose bits are set in a mask. Such a tile loads a weight for each
// multiplication, so the strip is copied to the first-level cache, a slice of the depth at a time.
#pragma once

#include <cstddef>
#include <span>

#include "cpu/micro/gemm.h"

namespace heddle::cpu {

/// The most panels of a strip. Blocks do best with a multiple of it.
inline constexpr size_t kStripPanels = 6;

/// Whether a sample of the elements has enough zeros for sparseGemm to be the quicker.
bool looksSparse(std::span<const float> elements);

/// The scratch for so many rows of a RowTable's `pieces` and `length`.
size_t sparseGemmBytes(size_t rows, size_t pieces, size_t length);

/// The same as gemm, for a depth of at least one: each sum takes its terms in the same order,
/// and no zero is skipped that meets an infinite or NaN weight. The scratch is aligned like a
/// vector.
void sparseGemm(size_t rows, const RowTable& left, const Panels& right,
                const Destination& destination, std::byte* scratch);

}  // namespace heddle::cpu
