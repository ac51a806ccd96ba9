#include "graph/expressions.h"

#include <algorithm>

namespace heddle {

Value Term::beside(const Term& other) const {
  return value_ ? value_ : other.value_.builder().scalar(other.value_.dtype(), number_);
}

Value emit(std::string_view op, ListOf<Value> inputs) { return emit(op, inputs, {}); }

Value emit(std::string_view op, ListOf<Value> inputs, const Attributes& attributes) {
  if (inputs.empty() || !inputs[0]) fail(ErrorCode::InvalidArgument, op, ": an operand is missing");
  return inputs[0].builder().op(op, inputs, attributes);
}

[[gnu::noinline]] Value emit(const char* op, ListOf<Value> inputs) { return emit(op, inputs, {}); }

[[gnu::noinline]] Value emit(const char* op, ListOf<Value> inputs, const Attributes& attributes) {
  return emit(std::string_view(op), inputs, attributes);
}

Value binary(std::string_view op, Term a, Term b) { return emit(op, {a.beside(b), b.beside(a)}); }

Value operator-(Value x) { return emit("Neg", {x}); }
Value exp(Value x) { return emit("Exp", {x}); }
Value log(Value x) { return emit("Log", {x}); }
Value sqrt(Value x) { return emit("Sqrt", {x}); }
Value tanh(Value x) { return emit("Tanh", {x}); }
Value sigmoid(Value x) { return emit("Sigmoid", {x}); }
Value abs(Value x) { return emit("Abs", {x}); }
Value floor(Value x) { return emit("Floor", {x}); }
Value maximum(Value a, Term b) { return binary("Max", a, b); }
Value minimum(Value a, Term b) { return binary("Min", a, b); }
Value equal(Value a, Term b) { return binary("Equal", a, b); }
Value less(Value a, Term b) { return binary("Less", a, b); }
Value greater(Value a, Term b) { return binary("Greater", a, b); }
Value matmul(Value a, Value b) { return emit("MatMul", {a, b}); }

Value where(Value condition, Term yes, Term no) {
  return emit("Where", {condition, yes.beside(no), no.beside(yes)});
}

Value cast(Value x, DType dtype) {
  return x.dtype() == dtype ? x : emit("Cast", {x}, {{"to", dtype}});
}

Value reduce(std::string_view op, Value x, ListOf<int64_t> axes, bool keepDims) {
  return emit(op, {x, x.builder().ints(axes)},
              {{"keepdims", keepDims}, {"noop_with_empty_axes", axes.empty()}});
}

Value transpose(Value x, ListOf<int64_t> permutation) {
  if (std::ranges::equal(permutation, allAxes(permutation.size()))) return x;
  return emit("Transpose", {x}, {{"perm", permutation.toVector()}});
}

Value unsqueeze(Value x, ListOf<int64_t> axes) {
  return axes.empty() ? x : emit("Unsqueeze", {x, x.builder().ints(axes)});
}

Value squeeze(Value x, ListOf<int64_t> axes) {
  return axes.empty() ? x : emit("Squeeze", {x, x.builder().ints(axes)});
}

Value concat(ListOf<Value> parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : emit("Concat", parts, {{"axis", axis}});
}

Value gather(Value x, Value indices, int64_t axis) {
  return emit("Gather", {x, indices}, {{"axis", axis}});
}

Value shapeOf(Value x) { return emit("Shape", {x}); }

Value shapeOf(Value x, int64_t first, int64_t last) {
  return emit("Shape", {x}, {{"start", first}, {"end", last}});
}

Value dimOf(Value x, int64_t axis) {
  normalizeAxis(axis, x.type().shape ? x.rank() : kMaxRank);
  return axis == -1 ? emit("Shape", {x}, {{"start", -1}}) : shapeOf(x, axis, axis + 1);
}

Value Extent::asVector(Builder& builder) const {
  if (!value_) return builder.ints({number_});
  const Value wide = cast(value_, DType::Int64);
  if (wide.type().shape && wide.rank() == 1) return wide;
  return emit("Reshape", {wide, builder.ints({-1})});
}

Value shapeFrom(Builder& builder, ListOf<Extent> extents) {
  Values pieces;
  Ints numbers;
  for (const Extent& extent : extents) {
    pieces.push_back(extent.asVector(builder));
    if (!pieces.back().info().isConstant()) continue;
    for (const int64_t number : pieces.back().info().constant.toInts()) numbers.push_back(number);
  }
  const bool constant = std::ranges::all_of(pieces, [](Value v) { return v.info().isConstant(); });
  return constant ? builder.ints(numbers) : concat(pieces, 0);
}

Value reshape(Value x, ListOf<Extent> shape) {
  return emit("Reshape", {x, shapeFrom(x.builder(), shape)}, {{"allowzero", 1}});
}

Value expand(Value x, ListOf<Extent> shape) {
  return emit("Expand", {x, shapeFrom(x.builder(), shape)});
}

Value slice(Value x, int64_t axis, Extent start, Extent end, int64_t step) {
  Builder& builder = x.builder();
  return emit("Slice", {x, start.asVector(builder), end.asVector(builder), builder.ints({axis}),
                        step != 1 ? builder.ints({step}) : Value()});
}

Value full(Builder& builder, ListOf<Extent> shape, DType dtype, double value) {
  return expand(builder.scalar(dtype, value), shape);
}

Value iota(Builder& builder, Extent count) {
  return emit("Range",
              {builder.integer(0), reshape(count.asVector(builder), {}), builder.integer(1)});
}

}  // namespace heddle
