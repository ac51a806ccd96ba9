// The microkernel that skips zeros, held against the definition of a product in float64.

#include "cpu/micro/sparse_gemm.h"

#include <algorithm>
#include <vector>

#include "cpu/matmul/packing.h"
#include "support/harness.h"

namespace heddle::test {
namespace {

using namespace cpu;

Tensor rectified(Tensor x) {
  for (float& element : x.elements<float>()) element = std::max(element, 0.0F);
  return x;
}

/// `a` is [pieces, rows, length], and `b` is [pieces * length, columns].
void checkSparseProduct(const Tensor& a, const Tensor& b) {
  INFO(text(a.shape(), " by ", b.shape()));
  const size_t pieces = a.sizeBetween(0, 1);
  const size_t rows = a.sizeBetween(1, 2);
  const size_t length = a.sizeBetween(2, 3);
  const size_t depth = pieces * length;
  const size_t columns = b.sizeBetween(1, 2);
  std::vector<const float*> starts(pieces * rows);
  for (size_t i = 0; i < starts.size(); ++i) starts[i] = a.data<float>() + i * length;
  std::vector<double> expected(rows * columns);
  for (size_t i = 0; i < expected.size(); ++i) {
    for (size_t k = 0; k < depth; ++k) {
      expected[i] += starts[k / length * rows + i / columns][k % length] *
                     b.doubleAt(k * columns + i % columns);
    }
  }

  std::vector<float> panels(panelsFor(columns) * depth * kPanelWidth);
  packPanels({b.data<float>(), columns}, depth, columns, panels.data());
  const Storage scratch(sparseGemmBytes(rows, pieces, length));
  const Tensor result = Tensor::allocate(DType::Float32, {a.dim(1), b.dim(1)});
  sparseGemm(rows,
             {.starts = starts.data(), .pieceStride = rows, .pieces = pieces, .length = length},
             {panels.data(), depth * kPanelWidth, columns},
             {.result = result.data<float>(), .resultStride = columns}, scratch.data());
  expectClose(result, floats(result.shape(), expected), 1e-4);
}

}  // namespace

TEST_CASE("a product that skips zeros is right at every edge of its runs and strips",
          "[products]") {
  for (const int64_t length : {1, 15, 64, 65, 150}) {
    for (const int64_t columns : {3, 32, 37, 48, 49, 101}) {
      const int64_t pieces = (length + columns) % 3 + 1;
      checkSparseProduct(rectified(randomTensor({pieces, 5, length}, 1)),
                         randomTensor({pieces * length, columns}, 2));
    }
  }
}

TEST_CASE("a product that skips zeros loses no infinity or NaN", "[products]") {
  for (const double special : {kInfinity, kNaN}) {
    const Tensor a = rectified(randomTensor({1, 9, 200}, 1));
    const Tensor b = randomTensor({200, 100}, 2);
    a.data<float>()[330] = static_cast<float>(special);
    checkSparseProduct(a, b);
    // Zero times this weight is NaN. It lies in the second slice of the second strip.
    b.data<float>()[170 * 100 + 55] = static_cast<float>(special);
    checkSparseProduct(a, b);
  }
}

TEST_CASE("a sample tells whether many elements are zero, wherever they lie", "[products]") {
  const Tensor x = randomTensor({256, 256}, 1);
  const std::span<float> elements = x.elements<float>();
  CHECK_FALSE(looksSparse(elements));
  std::ranges::fill(elements.first(elements.size() / 5), 0.0F);
  CHECK_FALSE(looksSparse(elements));
  std::ranges::fill(elements.last(elements.size() / 3), 0.0F);
  CHECK(looksSparse(elements));
  CHECK(looksSparse(rectified(randomTensor({256, 256}, 1)).elements<float>()));
}

}  // namespace heddle::test
