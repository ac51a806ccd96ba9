// Products of float32 rows with weights of 4 or 8 bits, which have a scale and a zero point for
// each block of the depth.
//
// The weights are multiplied as the integers that they are. For that, each run of 32 elements of a
// row is written in fixed point, as integer digits. One digit gives the accuracy of int8 or better;
// all of them are within 2^-24 of the run's largest element, as a float32 sum of the run would be.
// No product comes near the bound at which a relaxed dot product may saturate.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/micro/destination.h"
#include "cpu/micro/gemm.h"

namespace heddle::cpu {

/// Panels of kPanelWidth columns. In each array a panel has, step by step along the depth, one
/// element for each of its columns. A word holds consecutive weights, the first in its lowest bits.
struct QuantizedPanels {
  /// The same from a later panel on.
  QuantizedPanels from(size_t panel, size_t columnCount) const {
    QuantizedPanels moved = *this;
    const size_t skipped = panel * blocks * kPanelWidth;
    moved.words += skipped * (blockSize * bits / 32);
    moved.scales += skipped;
    if (zeroPoints != nullptr) moved.zeroPoints += skipped;
    moved.columns = columnCount;
    return moved;
  }

  const uint32_t* words = nullptr;
  const float* scales = nullptr;
  /// Null for the middle of the range.
  const uint8_t* zeroPoints = nullptr;
  size_t bits = 0;
  /// A power of two from 16 up.
  size_t blockSize = 0;
  size_t blocks = 0;
  size_t depth = 0;
  size_t columns = 0;
};

/// The kernels for one width of weights and one accuracy.
struct DigitKernels {
  /// For each run of a row, and for the row.
  size_t runBytes;
  size_t bytesFor(const QuantizedPanels& weights) const;

  /// Returns false, and leaves the digits undefined, for a row that fixed point cannot hold: one
  /// that is not finite, or has a run of subnormal size.
  bool (*toDigits)(const float* row, const QuantizedPanels& weights, std::byte* digits);

  using Product = void (*)(const std::byte* digits, size_t rowBytes, const QuantizedPanels& weights,
                           const Destination& to);
  Product oneRow;
  /// For kDigitRowsAtOnce rows. Null if that gains nothing.
  Product severalRows;
};

inline constexpr size_t kDigitRowsAtOnce = 3;

const DigitKernels& digitKernels(size_t bits, bool oneDigit);

/// Writes the first panel's real values as gemm reads them, rounded up to 16 steps of the depth.
void dequantizePanel(const QuantizedPanels& weights, float* panel);

}  // namespace heddle::cpu
