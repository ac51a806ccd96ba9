#include "ops/math/elementwise.h"

#include <cstdint>
#include <limits>

namespace heddle::ops {
namespace {

bool holds(DType dtype, const Dim& value) {
  if (dtype != DType::Int32) return true;
  using Limits = std::numeric_limits<int32_t>;
  // A lone size is taken to fit, as it does in the frameworks whose shapes are int32.
  if (value.asSymbol() && value.lowerBound() >= 0) return true;
  return value.lowerBound() >= Limits::min() && value.upperBound() <= Limits::max();
}

Dims broadcastOperands(ShapeCall& call) {
  Dims shape = call.shape(0);
  for (size_t i = 1; i < call.inputCount(); ++i) shape = call.broadcast(shape, call.shape(i));
  return shape;
}

std::optional<Dims> contentsOf(const ShapeCall& call, const Dims& shape, DType dtype,
                               ElementRule rule) {
  for (size_t i = 0; i < call.inputCount(); ++i) {
    if (!hasContents(call.dtype(i)) || !call.contents(i)) return std::nullopt;
  }
  const Dim count = product(shape);
  if (!hasContents(dtype) || !count.isConstant()) return std::nullopt;
  Dims result;
  for (int64_t position = 0; position < count.value(); ++position) {
    Dims operands;
    for (size_t i = 0; i < call.inputCount(); ++i) {
      const Dims& contents = *call.contents(i);
      if (contents.size() != 1 && count != contents.size()) return std::nullopt;
      operands.push_back(contents[static_cast<size_t>(position) % contents.size()]);
    }
    const std::optional<Dim> element = rule(operands);
    if (!element || !holds(dtype, *element)) return std::nullopt;
    result.push_back(*element);
  }
  return result;
}

}  // namespace

void keepShape(ShapeCall& call) { call.setShape(call.shape()); }

void broadcastShapes(ShapeCall& call) { call.setShape(broadcastOperands(call)); }

void broadcastContents(ShapeCall& call, DType dtype, ElementRule rule) {
  const Dims shape = broadcastOperands(call);
  call.setShape(shape);
  try {
    if (auto contents = contentsOf(call, shape, dtype, rule))
      call.setContents(*std::move(contents));
  } catch (const Error& error) {
    // Arithmetic that overflows is left to the kernel, where it wraps.
    if (error.code() != ErrorCode::LimitExceeded) throw;
  }
}

std::optional<Dim> isLess(const Dim& a, const Dim& b) {
  const Dim difference = b - a;
  if (difference.lowerBound() > 0) return 1;
  if (difference.upperBound() <= 0) return 0;
  return std::nullopt;
}

std::optional<Dim> isUnequal(const Dim& a, const Dim& b) {
  if (a == b) return 0;
  const Dim difference = b - a;
  if (difference.lowerBound() > 0 || difference.upperBound() < 0) return 1;
  return std::nullopt;
}

}  // namespace heddle::ops
