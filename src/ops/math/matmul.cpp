// Matrix products.
#include "ops/math/matmul.h"

#include <algorithm>
#include <cmath>

#include "graph/expressions.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {

Dims batchOf(const Dims& shape) {
  return {shape.begin(), shape.end() - (shape.size() > 1 ? 2 : 1)};
}

/// An integer times a fraction is rounded towards zero.
Value scaled(Value x, double factor) {
  if (factor == 1) return x;
  if (isFloat(x.dtype()) || factor == std::trunc(factor)) return x * factor;
  return cast(cast(x, DType::Float64) * factor, x.dtype());
}

/// The matrices of `x`, transposed if asked. With `rowsFirst`, their rows are its first axis.
Value matrices(Value x, bool transposed, bool rowsFirst = false) {
  if (x.rank() < 2) return x;
  Ints order = allAxes(x.rank());
  if (rowsFirst) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (transposed) std::iter_swap(order.end() - 2, order.end() - 1);
  return transpose(x, order);
}

Values expandGemm(Expansion& call) {
  const Attributes& attributes = call.attributes;
  call.expectRank(0, 2);
  call.expectRank(1, 2);
  const Value product = matmul(matrices(call[0], attributes.flag("transA")),
                               matrices(call[1], attributes.flag("transB")));
  const Value y = scaled(product, attributes.real("alpha"));
  if (!call.has(2)) return {y};
  call.expectBroadcastsTo(call.shape(2), y.shape());
  // As in BLAS, a beta of zero means that C is not read, even if it holds NaN.
  const double beta = attributes.real("beta");
  const Value sum = beta == 0 ? y : y + scaled(call[2], beta);
  // Add would also stretch the product. Where only the run can tell, the Reshape refuses that.
  return {sum.shape() == y.shape() ? sum : reshape(sum, {shapeOf(y)})};
}

Values expandFusedMatMul(Expansion& call) {
  const Attributes& attributes = call.attributes;
  const Value a = matrices(call[0], attributes.flag("transA"), attributes.flag("transBatchA"));
  const Value b = matrices(call[1], attributes.flag("transB"), attributes.flag("transBatchB"));
  return {scaled(matmul(a, b), attributes.real("alpha"))};
}

}  // namespace

Dims matmulShape(OpCall& call, const Dims& a, const Dims& b) {
  if (a.empty() || b.empty()) fail(ErrorCode::ShapeMismatch, "an operand is a scalar");
  call.expectEqual(a.back(), b[b.size() > 1 ? b.size() - 2 : 0], "the inner dimensions");
  Dims shape = call.broadcast(batchOf(a), batchOf(b));
  if (a.size() > 1) shape.push_back(a[a.size() - 2]);
  if (b.size() > 1) shape.push_back(b.back());
  return shape;
}

void permutedMatMulShape(ShapeCall& call) {
  const auto factor = [&](size_t input) {
    if (!call.attributes.has(kFactorPermutations[input])) return call.shape(input);
    Dims shape;
    for (const int64_t axis : call.attributes.ints(kFactorPermutations[input])) {
      shape.push_back(call.dim(input, axis));
    }
    return shape;
  };
  call.setShape(matmulShape(call, factor(0), factor(1)));
}

void addMatMulOps(OpRegistry& registry) {
  registry.add({.name = "MatMul", .signature = "A:N, B:N -> Y:N", .shape = [](ShapeCall& call) {
                  call.setShape(matmulShape(call, call.shape(0), call.shape(1)));
                }});
  registry.add({.name = "Gemm",
                .signature = "A:N, B:N, C?:N -> Y:N",
                .attributes = "alpha:float=1, beta:float=1, transA:int=0, transB:int=0",
                .expand = expandGemm});
  // TransposeMatMul is the name that older optimisers gave it.
  for (const char* name : {"com.microsoft.FusedMatMul", "com.microsoft.TransposeMatMul"}) {
    registry.add({.name = name,
                  .signature = "A:F, B:F -> Y:F",
                  .attributes = "alpha:float=1, transA:int=0, transB:int=0, transBatchA:int=0, "
                                "transBatchB:int=0",
                  .expand = expandFusedMatMul});
  }
}

}  // namespace heddle::ops
