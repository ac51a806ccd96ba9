// The parsed form of an OpDef's `signature` and `attributes`, and the checks that follow from them.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace heddle {

struct OperandSpec {
  std::string_view name;
  /// A dtype's name, a variable, "index" or "any"; for a sequence, that of its items.
  std::string_view type;
  /// For a result whose dtype may be given by an attribute.
  std::string_view dtypeAttribute;
  bool optional = false;
  bool variadic = false;
  bool sequence = false;
  bool parameter = false;
};

struct AttributeSpec {
  std::string_view name;
  AttributeKind kind = AttributeKind::Int;
  /// The strings allowed; empty if any is.
  std::vector<std::string_view> choices;
  std::optional<Attribute> fallback;
  bool required = false;
};

class Signature {
 public:
  /// `furtherInputs` follow the inputs that `operands` lists.
  Signature(std::string_view operands, std::string_view attributes,
            std::string_view furtherInputs = {});

  const std::vector<OperandSpec>& inputs() const { return inputs_; }
  const std::vector<OperandSpec>& outputs() const { return outputs_; }
  const std::vector<AttributeSpec>& attributes() const { return attributes_; }

  /// The spec for an operand's position, where a variadic one covers all later positions.
  const OperandSpec& input(size_t index) const;
  const AttributeSpec* attribute(std::string_view name) const;

  /// The number of results that a node has unless told otherwise: those that are not optional.
  size_t defaultOutputCount() const;

  /// Refuses unknown, missing and ill-typed attributes, converts numbers to the declared kind, and
  /// adds the defaults.
  Attributes complete(const Attributes& given) const;

  /// Checks the number and dtypes of the operands (null where omitted), and gives the results'
  /// types, without shapes.
  std::vector<ValueType> resultTypes(std::span<const ValueInfo* const> operands,
                                     const Attributes& attributes, size_t outputCount) const;

 private:
  std::vector<OperandSpec> inputs_;
  std::vector<OperandSpec> outputs_;
  std::vector<AttributeSpec> attributes_;
  bool anyAttributes_ = false;
};

}  // namespace heddle
