// The experimental operators of ONNX's first opsets. The standard dropped them at opset 10, but
// ONNX Runtime still runs these, and converters from Core ML and Caffe2 wrote them.
#pragma once

#include <string_view>

#include "onnx/upgrades.h"

namespace heddle::onnx {

struct ExperimentalOp {
  std::string_view name;
  /// The standard operator that computes the result.
  std::string_view successor;
  /// Gives a call the operands and attributes of the successor.
  void (*rewrite)(Call&);
};

/// Null for any other operator.
const ExperimentalOp* findExperimentalOp(std::string_view name);

}  // namespace heddle::onnx
