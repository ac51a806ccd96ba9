// Quantising from C++, at sizes that fill no tile, panel or block. tests/node/quantize has the
// rest.

#include "quantize/quantizer.h"

#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "graph/expressions.h"
#include "support/harness.h"

namespace heddle::test {
namespace {

Tensor waves(int64_t rows, int64_t columns) {
  const Tensor tensor = Tensor::allocate(DType::Float32, {rows, columns});
  double phase = 0;
  for (float& value : tensor.elements<float>()) {
    ++phase;
    value = static_cast<float>(std::sin(phase * phase));
  }
  return tensor;
}

TEST_CASE("quantize shrinks a product, and reports what it lost", "[quantize]") {
  const QuantizeTo to = GENERATE(QuantizeTo::Float16, QuantizeTo::Int8, QuantizeTo::Int4);
  Builder builder(builtinOps());
  const Value x = builder.input("x", {DType::Float32, Dims{builder.dimension("rows"), 75}});
  const Value y = matmul(x, builder.constant(waves(75, 43)));
  const std::vector<NamedData> calibration{{{"x", waves(300, 75)}}};

  const Quantized result =
      quantize(builder.build(std::vector<GraphOutput>{{"y", y.id()}}), {.to = to}, calibration);
  CHECK(result.bytesAfter <= result.bytesBefore / 2);
  REQUIRE(result.errors.size() == 1);
  CHECK(result.errors[0].second > 0);
  CHECK(result.errors[0].second < (to == QuantizeTo::Int4 ? 0.1 : 0.01));
}

}  // namespace
}  // namespace heddle::test
