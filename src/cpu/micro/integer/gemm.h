// The exact product of 8-bit matrices, less their zero points, in int32.
//
// The depth is taken in steps of four. A panel holds, for each step, the int8 weights of four
// columns; a group holds, for each step, the uint8 elements of four rows. Either step is a vector.
//
// Where the processor multiplies bytes only into 16 bits, widening each product would leave that no
// quicker than multiplying 16-bit operands. So products are summed in 16 bits, wrapping, over a run
// of steps, and widened once. That is exact if the true sum fits, and by the Cauchy-Schwarz
// inequality it does if the energies (the sums of squares) of both factors are small enough. The
// weights' are measured when they are packed, and the rows' decide where each run ends. In trained
// networks a run is dozens of steps long.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace heddle::cpu {

/// What the processor makes of the relaxed dot product of bytes.
enum class ByteDot : uint8_t {
  /// Nothing of use, so the operands are widened to 16 bits.
  None,
  /// uint8 by int8, with each pair of products saturated to 16 bits: x86 without VNNI.
  Saturating,
  /// uint8 by int8, exactly: x86 with VNNI.
  Unsigned,
  /// int8 by int8, exactly: Arm.
  Signed,
};

ByteDot probeByteDot();

inline constexpr size_t kStepDepth = 4;
inline constexpr size_t kStepBytes = 16;
inline constexpr size_t kPanelColumns = 4;
inline constexpr size_t kGroupRows = 4;
/// Panels are read up to four at once, so the columns are padded to a multiple of this.
inline constexpr size_t kColumnsAtOnce = 16;

constexpr size_t stepsFor(size_t depth) { return (depth + kStepDepth - 1) / kStepDepth; }

/// A weight that was taken out of its panel, since its pair could have saturated.
struct Spill {
  uint32_t column;
  uint32_t depthIndex;
  int32_t weight;
};

/// For runs of up to 1, 2, 4, ... steps, the most energy that a row may have in one.
using RunLimits = std::array<int32_t, 7>;

/// Readies panels for ByteDot::Saturating, and lists the spills in the order of their panels. If
/// there would be too many for that to pay, returns false and changes nothing.
bool spillLargePairs(int8_t* panels, size_t count, size_t steps, std::vector<Spill>& spills);
RunLimits findRunLimits(const int8_t* panels, size_t count, size_t steps);

void sumColumns(const int8_t* panels, size_t count, size_t steps, int32_t* sums);

/// The right operand.
struct IntegerPanels {
  ByteDot dot = ByteDot::None;
  size_t depth = 0;
  const int8_t* data = nullptr;
  /// Of what is in the panels.
  const int32_t* columnSums = nullptr;
  /// For each column; null if all are zero.
  const int32_t* zeroPoints = nullptr;
  std::span<const Spill> spills;
  RunLimits limits{};
};

/// The left operand.
struct ByteRows {
  std::span<const uint8_t* const> starts;
  /// For each row.
  const uint8_t* zeroPoints = nullptr;
  bool isSigned = false;
};

/// The memory that packRows fills and integerGemm works in. It is aligned like a vector.
uint64_t packedRowBytes(size_t rows, size_t depth);
void packRows(const ByteRows& rows, const IntegerPanels& right, std::byte* packed);

/// Sums with room for whole groups of rows, and for whole multiples of kColumnsAtOnce.
struct SumBlock {
  int32_t* data = nullptr;
  size_t stride = 0;
  size_t rows = 0;
  size_t columns = 0;
};

/// Multiplies packed rows by the columns from `firstColumn` on, a multiple of kColumnsAtOnce.
void integerGemm(std::byte* packedRows, const IntegerPanels& right, size_t firstColumn,
                 const SumBlock& sums);

}  // namespace heddle::cpu
