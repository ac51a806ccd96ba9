// What an operator's shape rule and expansion are given: one node's operands and attributes.
//
// A rule is written once, over symbolic dimensions. Where it meets something that it cannot decide
// yet, the call records that, and the executor runs the same rule again on concrete operands.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "base/error.h"
#include "graph/graph.h"

namespace heddle {

/// Thrown where a rule or expansion needs what is known only at run time. The node is then
/// deferred.
struct Deferral {};

class OpCall {
 public:
  /// An omitted operand is null.
  OpCall(std::span<const ValueInfo* const> operands, const Attributes& nodeAttributes,
         size_t outputCount)
      : attributes(nodeAttributes), operands_(operands), outputCount_(outputCount) {}

  size_t inputCount() const { return operands_.size(); }
  size_t outputCount() const { return outputCount_; }
  bool has(size_t input) const { return input < operands_.size() && operands_[input] != nullptr; }

  const ValueInfo& info(size_t input) const { return *operands_[input]; }
  DType dtype(size_t input = 0) const { return info(input).type.dtype; }
  const Dims& shape(size_t input = 0) const;
  size_t rank(size_t input = 0) const { return shape(input).size(); }

  /// One dimension; a negative axis counts from the end, and one out of range is an error.
  const Dim& dim(size_t input, int64_t axis) const;

  /// The axis in an attribute, as an index into an operand's shape.
  size_t axis(std::string_view attribute = "axis", size_t input = 0) const;
  /// An attribute that counts something, such as groups or heads: it must be given, and from 1 to
  /// 2³¹ - 1.
  int64_t count(std::string_view attribute) const;

  /// The elements of an operand that the signature marks as a parameter.
  Ints ints(size_t input) const;
  std::vector<double> reals(size_t input) const;
  /// The same for a parameter that must have exactly one element.
  int64_t integer(size_t input) const;
  double real(size_t input) const;

  /// The value of a dimension that has to be known, as the length of something to unroll.
  static int64_t fixed(const Dim& dim);

  void expectRank(size_t input, size_t rank) const { expectRank(input, rank, rank); }
  void expectRank(size_t input, size_t least, size_t most) const;

  /// Demands that two dimensions are equal, and returns the simpler. `what` completes "... differ",
  /// as in "the inner dimensions".
  Dim expectEqual(const Dim& a, const Dim& b, const char* what);

  /// The same for two shapes.
  void expectSameShape(std::span<const Dim> a, std::span<const Dim> b, const char* what);
  /// Demands `dim >= least`. `what` is the subject of "... must be at least".
  void expectAtLeast(const Dim& dim, const Dim& least, const char* what);

  /// NumPy's broadcasting of two shapes, and the form in which `shape` alone may stretch.
  Dims broadcast(const Dims& a, const Dims& b);
  void expectBroadcastsTo(const Dims& shape, const Dims& target);

  /// Asks for the rule to run again on concrete shapes. A rule that makes a demand in its own words
  /// uses assume() instead, so that the demand is checked even if the node never runs.
  void recheck() { require(Resolution::Shapes); }
  void assume(Condition::Kind kind, const Dim& a, const Dim& b);

  Resolution resolution() const { return resolution_; }
  const Conditions& conditions() const { return conditions_; }

  const Attributes& attributes;

 protected:
  void require(Resolution resolution) { resolution_ = std::max(resolution_, resolution); }

 private:
  std::span<const ValueInfo* const> operands_;
  size_t outputCount_;
  Resolution resolution_ = Resolution::Static;
  Conditions conditions_;
};

/// Whether tensors of this dtype, if small, have their contents tracked.
bool hasContents(DType dtype);

/// The operands in words, for an error message: " (A is float32[2, 3], B is float32[4])".
std::string describeOperands(const OpDef& op, std::span<const ValueInfo* const> operands);

class ShapeCall : public OpCall {
 public:
  /// `results` arrive with their dtypes.
  ShapeCall(std::span<const ValueInfo* const> operands, const Attributes& nodeAttributes,
            std::span<ValueInfo> results)
      : OpCall(operands, nodeAttributes, results.size()), results_(results) {}

  /// The elements of a small integer operand that holds sizes or positions. Unlike a parameter, it
  /// may be computed at run time; its elements are then symbols of either sign, and any dimension
  /// computed from one becomes unknown().
  Dims dims(size_t input);

  /// An operand's elements if they are known, else null; the rule then runs again when they are.
  const Tensor* values(size_t input);

  /// An operand's symbolic elements, if it has any. Asks for nothing.
  const std::optional<Dims>& contents(size_t input) const { return info(input).contents; }

  /// A size that this rule will find when it runs again on concrete operands.
  Dim unknown();

  /// A size that only the kernel will find, as the length of NonZero's result.
  static Dim dataDependent() { return Dim::symbol(); }

  /// These ignore a result that the node does not have. A result left without a shape has unknown
  /// rank. setContents follows setShape, and ignores contents that are not worth tracking.
  void setShape(Dims shape, size_t output = 0);
  void setType(ValueType type, size_t output = 0);
  void setContents(Dims contents, size_t output = 0);

 private:
  std::span<ValueInfo> results_;
  std::vector<SymbolId> opaque_;
};

}  // namespace heddle
