#include "webgpu/lower/byte_ops.h"

#include "graph/expressions.h"
#include "ops/math/matmul.h"
#include "ops/nn/conv.h"
#include "passes/layout/permutation.h"
#include "webgpu/lower/lowered_ops.h"

namespace heddle::webgpu {
namespace {

void setShapeOfSums(ShapeCall& call, const Dims& shape) {
  for (const size_t input : {kLeftZero, kRightZero, kSumOffset}) {
    if (call.has(input)) call.expectBroadcastsTo(call.shape(input), shape);
  }
  call.setShape(shape);
}

void byteMatMulShape(ShapeCall& call) {
  Dims right = call.shape(kRightBytes);
  std::swap(right.end()[-2], right.back());
  setShapeOfSums(call, ops::matmulShape(call, call.shape(), right));
}

void byteConvShape(ShapeCall& call) { setShapeOfSums(call, ops::unbiasedConvShape(call)); }

Values finishSums(Expansion& call, Value sums) {
  if (call.has(kSumOffset)) sums = sums + call[kSumOffset];
  return {cast(sums, call.attributes.dtype("to"))};
}

Values expandByteMatMul(Expansion& call) {
  return finishSums(call,
                    emit("MatMulInteger", {call[kLeftBytes], transposeMatrices(call[kRightBytes]),
                                           call[kLeftZero], call[kRightZero]}));
}

Values expandByteConv(Expansion& call) {
  const Value image = cast(call[kLeftBytes], call.attributes.dtype("from"));
  const Value weights =
      call.attributes.flag("packed") ? unpackedFilters(call[kRightBytes]) : call[kRightBytes];
  const Value zeroPoints = call.has(kRightZero) ? reshape(call[kRightZero], {-1}) : Value();
  return finishSums(call,
                    emit("ConvInteger", {image, weights, call[kLeftZero], zeroPoints},
                         Attributes(call.attributes).erase("from").erase("to").erase("packed")));
}

OpRef makeByteOp(std::string_view name, void (*shape)(ShapeCall&), Values (*expand)(Expansion&)) {
  return makeOp({.name = std::string(name),
                 .signature = kByteSignature,
                 .attributes = "*",
                 .shape = shape,
                 .expand = expand});
}

}  // namespace

const OpRef& byteMatMulOp() {
  static const OpRef kOp = makeByteOp(kByteMatMul, byteMatMulShape, expandByteMatMul);
  return kOp;
}

const OpRef& byteConvOp() {
  static const OpRef kOp = makeByteOp(kByteConv, byteConvShape, expandByteConv);
  return kOp;
}

}  // namespace heddle::webgpu
