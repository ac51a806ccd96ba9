// Inner loops that move between float32 and quantised values.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "cpu/micro/destination.h"
#include "cpu/micro/integer/gemm.h"

namespace heddle::cpu {

/// How bytes stand for real numbers.
struct ByteQuantization {
  float scale = 1;
  /// The bits of an int8 or a uint8.
  uint8_t zeroPoint = 0;
  bool isSigned = false;
  /// Quantising first clamps to these. That needs a positive scale, and values that are not NaN.
  float low = -Destination::kUnbounded;
  float high = Destination::kUnbounded;
};

/// round(x / scale) + zeroPoint, saturated. NaN gives the least value.
void quantizeToBytes(const float* x, size_t count, ByteQuantization quantization, uint8_t* result);
void dequantizeBytes(const uint8_t* x, size_t count, ByteQuantization quantization, float* result);

/// table[x], for a table of 256 elements. The result may be `x` itself.
void translateBytes(const uint8_t* x, size_t count, const uint8_t* table, uint8_t* result);

/// The sum or product of two real values.
struct ByteCombination {
  /// Of the two operands and of the result.
  std::array<ByteQuantization, 3> quantizations;
  bool multiplies = false;
};

/// Gives the bits that dequantising, computing in float32 and quantising would. The result may be
/// one of the operands.
void combineBytes(const uint8_t* a, const uint8_t* b, size_t count,
                  const ByteCombination& combination, uint8_t* result);

/// From the least of the elements and zero to the greatest; NaN if an element is.
struct FloatRange {
  float low;
  float high;
};
FloatRange rangeWithZero(const float* x, size_t count);

/// Stores (sum + offset) * scale, with an offset and a scale for each column. All three are read in
/// whole vectors, and the result may start where the sums do if its stride is no longer.
void scaleSums(const SumBlock& sums, const int32_t* offsets, const float* scales,
               const Destination& destination);

/// The same plus a bias for each column, quantised, for at least kRequantizedColumns columns.
void requantizeSums(const SumBlock& sums, const int32_t* offsets, const float* scales,
                    const float* biases, ByteQuantization quantization, uint8_t* result,
                    size_t resultStride);
inline constexpr size_t kRequantizedColumns = 16;

/// (value - zeroPoint) * scale for blocks of packed unsigned values of 2, 4 or 8 bits, with a scale
/// and a zero point for each block. The size of a block is a multiple of 16.
void dequantizeBlocks(const uint8_t* packed, size_t bits, size_t blocks, size_t blockSize,
                      const float* scales, const float* zeroPoints, float* result);

float dotProduct(const float* a, const float* b, size_t count);

}  // namespace heddle::cpu
