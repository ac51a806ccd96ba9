// Products of float32 rows with weights of 4 or 8 bits, which have a scale and a zero point for
// each block of the depth.
//
// The weights are multiplied as the integers that they are. For that, each run of 32 elements of a
// row is written in fixed point, as integer digits. One digit gives the accuracy of int8 or better;
// all of them are within 2^-24 of the run's largest element, as a float32 sum of the run would be.
// With weights of 4 bits, no product comes near the bound at which a relaxed dot product may
// saturate. Weights of 8 bits meet that instruction only where a probe has shown it to be exact.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/micro/destination.h"
#include "cpu/micro/gemm.h"

namespace heddle::cpu {

/// Panels of kPanelWidth columns. A panel is one stream of words, since memory delivers that sooner
/// than several. Block after block, it has the scales, any zero points, and the weights. Those go
/// step by step along the depth, with a word for each column that holds consecutive weights, the
/// first in its lowest bits.
///
/// Zero points are short numbers, and so are scales if that loses nothing. A short number is the
/// upper half of a float32. A word holds a column's in its lower half, and in its upper half that
/// of the column four further on.
struct QuantizedPanels {
  static constexpr size_t kShortWords = kPanelWidth / 2;

  /// The same from a later panel on.
  QuantizedPanels from(size_t panel, size_t columnCount) const {
    QuantizedPanels moved = *this;
    moved.words += panel * panelWords();
    moved.columns = columnCount;
    return moved;
  }

  size_t scaleWords() const { return shortScales ? kShortWords : kPanelWidth; }
  /// What comes before a block's weights.
  size_t headerWords() const { return scaleWords() + (hasZeroPoints ? kShortWords : 0); }
  size_t blockWords() const { return headerWords() + blockSize * bits / 32 * kPanelWidth; }
  size_t panelWords() const { return blocks * blockWords(); }

  const uint32_t* words = nullptr;
  bool shortScales = false;
  /// If not, they are the middle of the range.
  bool hasZeroPoints = false;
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

  using Product = void (*)(const std::byte* digits, size_t rowBytes, const QuantizedPanels* weights,
                           const Destination* to);
  Product oneRow;
  /// The same for two sets of equally many panels of one form, each with its destination. It reads
  /// two streams of memory, which is quicker only if they are long. Null if it never is.
  Product oneRowByTwo;
  /// For `rowsAtOnce` rows.
  Product severalRows;
  size_t rowsAtOnce;
};

/// What may be lost of the rows.
enum class Rounding : uint8_t {
  None,
  /// One digit is kept, which has 16 bits if the weights have 8.
  OneDigit,
  /// One digit is kept, of whichever width is quickest.
  OneByte,
};

const DigitKernels& digitKernels(size_t bits, Rounding rounding);

/// Writes the first panel's real values as gemm reads them, rounded up to 16 steps of the depth.
void dequantizePanel(const QuantizedPanels& weights, float* panel);

}  // namespace heddle::cpu
