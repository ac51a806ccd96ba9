#include "cpu/quantized/integer_epilogue.h"

#include <algorithm>
#include <cmath>

#include "cpu/micro/quantize.h"

namespace heddle::cpu {
namespace {

/// Leaves room for a vector to be read from the last column on.
template <class T>
void spread(const Operands& operands, size_t input, T omitted, size_t columns, std::vector<T>& to) {
  to.resize(columns + 3, omitted);
  if (!operands.has(input)) return;
  const Tensor& operand = operands.in(input);
  if (operand.size() == 1) {
    std::ranges::fill(to, *operand.data<T>());
  } else {
    std::copy_n(operand.data<T>(), columns, to.begin());
  }
}

}  // namespace

void IntegerEpilogue::begin(const Operands& operands, size_t columns) {
  columns_ = columns;
  spread(operands, kOffset, 0, columns, offsets_);
  spread(operands, kScale, 1.0F, columns, scales_);
  if (!operands.has(kResultScale)) return;
  spread(operands, Epilogue::kBias, 0.0F, columns, biases_);
  const auto isFinite = [](float x) { return std::isfinite(x); };
  const float resultScale = *operands.in(kResultScale).data<float>();
  inOnePass_ = !operands.has(Epilogue::kResidual) && resultScale > 0 && isFinite(resultScale) &&
               std::ranges::all_of(scales_, isFinite) && std::ranges::all_of(biases_, isFinite);
}

void IntegerEpilogue::finish(const Operands& operands, const SumBlock& sums, size_t row,
                             size_t column) const {
  const Tensor& result = operands.out();
  const size_t first = row * columns_ + column;
  if (result.dtype() == DType::Int32) {
    for (size_t r = 0; r < sums.rows; ++r) {
      uint32_t* to = result.data<uint32_t>() + first + r * columns_;
      for (size_t c = 0; c < sums.columns; ++c) {
        to[c] = static_cast<uint32_t>(sums.data[r * sums.stride + c]) + offsets_[column + c];
      }
    }
    return;
  }

  Destination to = epilogue_.destination(operands, columns_);
  if (!operands.has(kResultScale)) {
    to = to.from(row, column);
    scaleSums(sums, &offsets_[column], &scales_[column], to);
    return epilogue_.activate(operands, to, sums.rows, sums.columns);
  }

  uint8_t* bytes = result.data<uint8_t>() + first;
  ByteQuantization quantization{*operands.in(kResultScale).data<float>(),
                                byteOrZero(operands, kResultZero), result.dtype() == DType::Int8};
  // Whole rows lie end to end.
  const size_t rowsAtOnce = sums.columns == columns_ ? sums.rows : 1;
  const size_t count = rowsAtOnce * sums.columns;
  if (inOnePass_ && sums.columns >= kRequantizedColumns) {
    quantization.low = to.low;
    quantization.high = to.high;
    requantizeSums(sums, &offsets_[column], &scales_[column], &biases_[column], quantization, bytes,
                   columns_);
  } else {
    // The real values take the place of the sums.
    auto* reals = reinterpret_cast<float*>(sums.data);
    to.resultStride = 0;
    to = to.from(row, column);
    to.result = reals;
    to.resultStride = sums.columns;
    scaleSums(sums, &offsets_[column], &scales_[column], to);
    for (size_t r = 0; r < sums.rows; r += rowsAtOnce) {
      quantizeToBytes(reals + r * sums.columns, count, quantization, bytes + r * columns_);
    }
  }
  for (size_t r = 0; r < sums.rows && operands.has(kTable); r += rowsAtOnce) {
    uint8_t* line = bytes + r * columns_;
    translateBytes(line, count, operands.in(kTable).data<uint8_t>(), line);
  }
}

}  // namespace heddle::cpu
