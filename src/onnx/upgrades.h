// Where the differences between opsets end: a node of any version is added to a graph in the form
// that its operator has in the newest one.
#pragma once

#include <string>
#include <string_view>

#include "graph/builder.h"

namespace heddle::onnx {

/// A node on its way into a graph.
struct Call {
  /// An operand that the node must have.
  Value& operand(size_t index);
  /// Adds the node as it stands, less the invalid attributes that ONNX Runtime overlooks.
  Values add() const;

  Builder& builder;
  std::string op;
  Values inputs;
  Attributes attributes;
  size_t outputCount;
  /// In a Loop, the operands' shapes are those of the first iteration, and may change.
  bool inLoop = false;
};

/// The operator that took the place of one that the default domain no longer has; otherwise `op`.
std::string_view successorOf(std::string_view op);

/// Version 1 of ai.onnx.ml.LabelEncoder maps between strings and their positions in one list.
/// Before version 4, NaN matches no key in ONNX Runtime.
void upgradeLabelEncoder(Call& call, int64_t version);

/// Adds a node of the default domain, written for `opset`. It may leave out trailing results that
/// the newest form lacks.
Values addUpgraded(Call call, int64_t opset);

}  // namespace heddle::onnx
