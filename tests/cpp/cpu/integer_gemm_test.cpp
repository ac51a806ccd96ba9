// The 8-bit microkernels for each kind of processor, whose instructions the native build imitates.

#include <vector>

#include "cpu/matmul/blocking.h"
#include "cpu/quantized/integer_weights.h"
#include "support/harness.h"

namespace heddle::test {
namespace {

using namespace cpu;

void expectExact(const Tensor& a, uint8_t zeroPoint, const Tensor& b, const IntegerPanels& right) {
  const auto rows = static_cast<size_t>(a.dim(0));
  const auto columns = static_cast<size_t>(b.dim(1));
  std::vector<const uint8_t*> starts(rows);
  for (size_t row = 0; row < rows; ++row) starts[row] = a.data<uint8_t>() + row * right.depth;
  const std::vector zeroPoints(rows, zeroPoint);
  const Storage packed(packedRowBytes(rows, right.depth));
  const size_t stride = roundUp(columns, kColumnsAtOnce);
  std::vector<int32_t> sums(roundUp(rows, kGroupRows) * stride);
  packRows({starts, zeroPoints.data()}, right, packed.data());
  integerGemm(packed.data(), right, 0, {sums.data(), stride, rows, columns});

  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column) {
      int64_t expected = 0;
      for (size_t k = 0; k < right.depth; ++k) {
        expected += (starts[row][k] - zeroPoint) * b.intAt(k * columns + column);
      }
      REQUIRE(sums[row * stride + column] == expected);
    }
  }
}

Tensor pack(const Tensor& b, ByteDot dot) {
  return packIntegerWeights(b, {1, static_cast<size_t>(b.dim(0)), static_cast<size_t>(b.dim(1))},
                            dot);
}

}  // namespace

TEST_CASE("integer products are exact with each kind of dot product", "[quantization]") {
  for (const ByteDot dot : {ByteDot::None, ByteDot::Saturating, ByteDot::Signed}) {
    for (const int64_t rows : {1, 3, 6, 8, 29}) {
      for (const double largest : {5, 64, 72, 128}) {
        INFO(text("dot ", static_cast<int>(dot), ", ", rows, " rows, weights up to ", largest));
        const Tensor b = randomTensor({290, 19}, 1, DType::Int8, -largest, largest);
        const Tensor packed = pack(b, dot);
        const IntegerPanels right = integerPanelsOf(packed);
        expectExact(randomTensor({rows, 290}, 2, DType::Uint8, 0, 256), 3, b, right);
        expectExact(randomTensor({rows, 290}, 3, DType::Uint8, 190, 210), 200, b, right);
      }
    }
  }
}

TEST_CASE("pairs of weights that could saturate are spilled, unless they are many",
          "[quantization]") {
  const auto packedUpTo = [](double largest) {
    return pack(randomTensor({290, 19}, 1, DType::Int8, -largest, largest), ByteDot::Saturating);
  };
  CHECK(integerPanelsOf(packedUpTo(64)).dot == ByteDot::Saturating);
  CHECK(integerPanelsOf(packedUpTo(64)).spills.empty());
  CHECK(!integerPanelsOf(packedUpTo(72)).spills.empty());
  CHECK(integerPanelsOf(packedUpTo(128)).dot == ByteDot::None);
}

}  // namespace heddle::test
