// What an integer product does with its sums while they are in cache. The result is one of
//   int32    sum + offset
//   float32  that times the scale, and then an Epilogue
//   bytes    that again, but without a program, quantised, and then looked up in any table
#pragma once

#include <vector>

#include "cpu/common/epilogue.h"
#include "cpu/micro/integer/gemm.h"

namespace heddle::cpu {

class IntegerEpilogue {
 public:
  /// The operands after the Epilogue's bias and residual, all optional. The offset and the scale
  /// have one element, or one for each column.
  enum Operand : uint8_t {
    kLeftZero = Epilogue::kResidual + 1,
    kRightZero,
    kOffset,
    kScale,
    kResultScale,
    kResultZero,
    kTable,
    kTerms,
  };

  explicit IntegerEpilogue(const Attributes& attributes) : epilogue_(attributes, kTerms) {}

  /// Reads the parameters of one run, whose result has rows of `columns` elements.
  void begin(const Operands& operands, size_t columns);

  /// Gives the result from `row` and `column` on. The sums are overwritten, and read in whole
  /// vectors.
  void finish(const Operands& operands, const SumBlock& sums, size_t row, size_t column) const;

 private:
  Epilogue epilogue_;
  size_t columns_ = 0;
  std::vector<int32_t> offsets_;
  std::vector<float> scales_;
  /// These two are for a result of bytes, which requantizeSums may be able to give.
  std::vector<float> biases_;
  bool inOnePass_ = false;
};

/// An element of an optional 8-bit operand.
inline uint8_t byteOrZero(const Operands& operands, size_t input, size_t index = 0) {
  return operands.has(input) ? operands.in(input).data<uint8_t>()[index] : 0;
}

}  // namespace heddle::cpu
