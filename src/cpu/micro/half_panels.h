// Panels (micro/gemm.h) of float16 weights, at 16 bits for each.
//
// WebAssembly cannot convert float16, and an exact conversion of every value takes about twelve
// instructions for a vector. So a weight w is packed as a code instead: the sign and the 15 bits
// that can be set in the float32 w × 2^-102. That number is zero or normal even where w is
// subnormal, and a shift and a mask restore it. The price is that w must be below 128 in magnitude.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/micro/destination.h"

namespace heddle::cpu {

/// Whether all of these float16 numbers have codes. Infinities and NaN have none.
bool haveHalfCodes(const uint16_t* halves, size_t count);

/// Encodes panels of float16 numbers that have been widened.
void encodeHalves(const float* weights, size_t count, uint16_t* codes);

/// Laid out as Panels are, with a depth of at least one. The code before the first is loaded too,
/// so there has to be one.
struct HalfPanels {
  const uint16_t* codes = nullptr;
  size_t stride = 0;
  size_t columns = 0;
};

/// A fourth row would need more vector registers than V8 has to give.
inline constexpr size_t kRowsWhileWidening = 3;

/// The same as gemm on the widened panels, for up to kRowsWhileWidening rows, whose arithmetic
/// hides the wait for memory. It leaves those panels in `widened`, for any further rows.
void multiplyWhileWidening(size_t rows, size_t depth, const float* left, size_t leftStride,
                           const HalfPanels& panels, float* widened, const Destination& to);

/// Decodes `depth` weights of one column.
void widenColumn(const HalfPanels& panels, size_t column, size_t depth, float* widened);

/// The same as vectorTimesPanels on the widened panels, to the bit.
void vectorTimesHalfPanels(const float* vector, size_t depth, const HalfPanels& panels,
                           const Destination& to);

}  // namespace heddle::cpu
