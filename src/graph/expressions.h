// Shorthand for adding common nodes, so that an expansion or a rewrite reads like its formula:
// `x * sigmoid(x * alpha)`. A number takes the dtype of the operand beside it.
#pragma once

#include <concepts>
#include <string_view>

#include "graph/builder.h"

namespace heddle {

/// A Value or a number.
class Term {
 public:
  Term(Value value) : value_(value) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Term(T number) : number_(static_cast<double>(number)) {}

  /// The Value itself, or the number as a scalar of the dtype of `other`, which is a Value.
  Value beside(const Term& other) const;

 private:
  Value value_;
  double number_ = 0;
};

/// Any operator with one result, in the builder of its first operand.
Value emit(std::string_view op, ListOf<Value> inputs);
Value emit(std::string_view op, ListOf<Value> inputs, const Attributes& attributes);
/// The same for a literal, which makes each call smaller.
Value emit(const char* op, ListOf<Value> inputs);
Value emit(const char* op, ListOf<Value> inputs, const Attributes& attributes);
/// A binary operator. At least one operand is a Value.
Value binary(std::string_view op, Term a, Term b);

// Each needs a Value on one side, so that they never compete with arithmetic on numbers or Dims.
template <class A, class B>
concept ValueArithmetic = std::convertible_to<A, Term> && std::convertible_to<B, Term> &&
                          (std::same_as<A, Value> || std::same_as<B, Value>);

template <class A, class B>
  requires ValueArithmetic<A, B>
Value operator+(A a, B b) {
  return binary("Add", a, b);
}
template <class A, class B>
  requires ValueArithmetic<A, B>
Value operator-(A a, B b) {
  return binary("Sub", a, b);
}
template <class A, class B>
  requires ValueArithmetic<A, B>
Value operator*(A a, B b) {
  return binary("Mul", a, b);
}
template <class A, class B>
  requires ValueArithmetic<A, B>
Value operator/(A a, B b) {
  return binary("Div", a, b);
}
Value operator-(Value x);

Value exp(Value x);
Value log(Value x);
Value sqrt(Value x);
Value tanh(Value x);
Value sigmoid(Value x);
Value abs(Value x);
Value floor(Value x);
Value maximum(Value a, Term b);
Value minimum(Value a, Term b);
Value equal(Value a, Term b);
Value less(Value a, Term b);
Value greater(Value a, Term b);
/// At least one of `yes` and `no` is a Value.
Value where(Value condition, Term yes, Term no);

/// `x` itself if it has that dtype.
Value cast(Value x, DType dtype);
Value matmul(Value a, Value b);

/// A reduction such as "ReduceSum". With no axes it reduces nothing.
Value reduce(std::string_view op, Value x, ListOf<int64_t> axes, bool keepDims);

/// `x` itself if the permutation changes nothing.
Value transpose(Value x, ListOf<int64_t> permutation);
Value unsqueeze(Value x, ListOf<int64_t> axes);
Value squeeze(Value x, ListOf<int64_t> axes);
Value concat(ListOf<Value> parts, int64_t axis);
Value gather(Value x, Value indices, int64_t axis);

/// The shape of `x` as an int64 vector, or the dimensions from `first` up to `last`.
Value shapeOf(Value x);
Value shapeOf(Value x, int64_t first, int64_t last);
/// One dimension as an int64 vector of one element, ready for arithmetic and for shapeFrom.
Value dimOf(Value x, int64_t axis);

/// A piece of a shape: a number, or an int64 scalar or vector.
class Extent {
 public:
  Extent(Value value) : value_(value) {}
  template <std::integral T>
  Extent(T number) : number_(static_cast<int64_t>(number)) {}

  Value asVector(Builder& builder) const;

 private:
  Value value_;
  int64_t number_ = 0;
};
using Extents = std::vector<Extent>;

/// The pieces, joined into one int64 vector. Shape inference sees through it.
Value shapeFrom(Builder& builder, ListOf<Extent> extents);

/// A 0 is a size of zero. A -1 is "the rest", which an empty tensor leaves ambiguous: prefer a
/// product of dimOf().
Value reshape(Value x, ListOf<Extent> shape);
Value expand(Value x, ListOf<Extent> shape);
/// The elements from `start` up to `end` of one axis, with Slice's clamping.
Value slice(Value x, int64_t axis, Extent start, Extent end, int64_t step = 1);
/// A tensor of one value.
Value full(Builder& builder, ListOf<Extent> shape, DType dtype, double value);
/// The int64 vector 0, 1, ..., count - 1.
Value iota(Builder& builder, Extent count);

}  // namespace heddle
