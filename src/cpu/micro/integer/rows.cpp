#include "cpu/micro/integer/rows.h"

#include <bit>

namespace heddle::cpu {
namespace {

using namespace simd;

constexpr uint32_t kEachByte = 0x01010101;
constexpr size_t kLongestRun = size_t{1} << (RunLimits().size() - 1);

/// Reads the steps of a group less its zero points, two rows to a vector.
class Centered {
 public:
  explicit Centered(RowGroup& group) : bytes_(group.bytes()) {
    const auto zeros = as<I16x8>(group.zeroPoints);
    zeros_ = {__builtin_shufflevector(zeros, zeros, 0, 0, 0, 0, 2, 2, 2, 2),
              __builtin_shufflevector(zeros, zeros, 4, 4, 4, 4, 6, 6, 6, 6)};
  }

  I16x8 at(size_t step, size_t half) const {
    return loadWidened(bytes_ + step * kStepBytes + half * kStepBytes / 2) - zeros_[half];
  }

 private:
  const uint8_t* bytes_;
  std::array<I16x8, 2> zeros_;
};

/// Past the last row that one is repeated, and past the depth the zero point.
void interleave(const ByteRows& rows, size_t first, size_t depth, RowGroup& group) {
  // Flipping the sign bit adds 128 to an int8, which the zero point then cancels.
  const uint8_t flip = rows.isSigned ? 0x80 : 0;
  const size_t whole = depth / kStepDepth * kStepDepth;
  std::array<const uint8_t*, kGroupRows> starts{};
#pragma nounroll
  for (size_t r = 0; r < kGroupRows; ++r) {
    const size_t row = std::min(first + r, rows.starts.size() - 1);
    starts[r] = rows.starts[row];
    group.zeroPoints[r] = rows.zeroPoints[row] ^ flip;
    if (whole == depth) continue;
    uint8_t* last = group.bytes() + whole * kGroupRows + r * kStepDepth;
#pragma nounroll
    for (size_t k = whole; k < whole + kStepDepth; ++k) {
      *last++ = (k < depth ? starts[r][k] : rows.zeroPoints[row]) ^ flip;
    }
  }
  uint8_t* bytes = group.bytes();
  const auto [a, b, c, d] = starts;
  const U32x4 flips = U32x4{} + flip * kEachByte;
  size_t k = 0;
#pragma nounroll
  for (; k + sizeof(U32x4) <= whole; k += sizeof(U32x4)) {
    const auto at = [&](const uint8_t* row) { return load<U32x4>(row + k) ^ flips; };
    const std::array steps = transposed(at(a), at(b), at(c), at(d));
#pragma unroll
    for (size_t i = 0; i < steps.size(); ++i)
      store(bytes + k * kGroupRows + i * kStepBytes, steps[i]);
  }
#pragma nounroll
  for (; k < whole; k += kStepDepth) {
    const U32x4 step{load<uint32_t>(a + k), load<uint32_t>(b + k), load<uint32_t>(c + k),
                     load<uint32_t>(d + k)};
    store(bytes + k * kGroupRows, step ^ flips);
  }
}

/// Makes each run as long as the energy of every 16-bit lane allows.
void planRuns(const Centered& rows, size_t steps, const RunLimits& limits, uint8_t* lengths) {
  for (size_t step = 0; step < steps;) {
    const size_t longest = std::min(kLongestRun, steps - step);
    size_t length = 0;
    U32x4 low{};
    U32x4 high{};
#pragma nounroll
    for (; length < longest; ++length) {
      low += dotPairs(rows.at(step + length, 0), rows.at(step + length, 0));
      high += dotPairs(rows.at(step + length, 1), rows.at(step + length, 1));
      const I32x4 most = __builtin_elementwise_max(as<I32x4>(low), as<I32x4>(high));
      if (anyLane(most > limits[std::bit_width(length)])) break;
    }
    *lengths++ = static_cast<uint8_t>(length);
    step += length;
  }
}

void prepare(RowGroup& group, const IntegerPanels& right) {
  const size_t steps = stepsFor(right.depth);
  const Centered rows(group);
  uint8_t* prepared = group.prepared(steps);
  if (right.dot == ByteDot::None) {
#pragma nounroll
    for (size_t step = 0; step < steps; ++step, prepared += 2 * kStepBytes) {
      store(prepared, rows.at(step, 0));
      store(prepared + kStepBytes, rows.at(step, 1));
    }
  } else if (kHasByteDots && right.dot == ByteDot::Signed) {
#pragma nounroll
    for (size_t i = 0; i < steps * kStepBytes; i += kStepBytes) {
      store(prepared + i, load<U8x16>(group.bytes() + i) ^ 0x80);
    }
  } else if (kHasByteDots && right.dot == ByteDot::Saturating) {
    planRuns(rows, steps, right.limits, prepared);
  }

  if (right.zeroPoints == nullptr) return;
  U32x4 low{};
  U32x4 high{};
#pragma nounroll
  for (size_t step = 0; step < steps; ++step) {
    low += addPairs(as<U16x8>(rows.at(step, 0)));
    high += addPairs(as<U16x8>(rows.at(step, 1)));
  }
  group.sums = addNeighbours(low, high);
}

}  // namespace

uint64_t packedRowBytes(size_t rows, size_t depth) {
  // After the groups comes the microkernels' own memory, for which one more is enough.
  return ((rows + kGroupRows - 1) / kGroupRows + 1) * RowGroup::bytesFor(stepsFor(depth));
}

void packRows(const ByteRows& rows, const IntegerPanels& right, std::byte* packed) {
  for (size_t row = 0; row < rows.starts.size(); row += kGroupRows) {
    RowGroup& group = RowGroup::at(packed, row, stepsFor(right.depth));
    interleave(rows, row, right.depth, group);
    prepare(group, right);
  }
}

}  // namespace heddle::cpu
