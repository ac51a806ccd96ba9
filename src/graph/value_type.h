// What is known about a value before a graph runs.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "base/tensor.h"
#include "graph/dim.h"

namespace heddle {

struct ValueType {
  /// Of the tensor, of a sequence's items, or of a map's values.
  DType dtype = DType::Undefined;
  /// Absent where even the rank is unknown, and for all that is no tensor.
  std::optional<Dims> shape;
  bool sequence = false;
  /// The value may be nothing, rather than the tensor or sequence.
  bool optional = false;
  /// If this is defined, the value is a map from such keys to numbers or strings, or a sequence of
  /// such maps.
  DType key = DType::Undefined;

  static ValueType of(const Tensor& tensor) { return {tensor.dtype(), toDims(tensor.shape())}; }

  bool isMap() const { return key != DType::Undefined; }
  bool isTensor() const { return !sequence && !optional && !isMap(); }
  /// The shape, or no dimensions if there is none.
  std::span<const Dim> dims() const { return shape ? *shape : std::span<const Dim>(); }
  /// The shape, if every dimension is a constant.
  std::optional<Shape> fixedShape() const { return shape ? toInts(*shape) : std::nullopt; }
  /// A tensor's bytes, if each size that is not fixed is 1. Unlike byteCount this cannot fail, so
  /// one too large for memory is left to the executor, which names its node.
  double leastBytes() const;
  bool operator==(const ValueType&) const = default;
};

/// Prints "float32[batch, 3]", "float32[...]", "sequence of int64" or "map from string to int64".
void appendText(std::string& out, const ValueType& type);

/// Turns the types of values in one graph into types for the inputs of another, whose dimensions
/// must be constants or lone symbols. Equal expressions become the same new symbol.
class InputTypeMaker {
 public:
  ValueType operator()(ValueType type);

 private:
  std::map<Dim, Dim, Dim::Order> symbols_;
};

}  // namespace heddle
