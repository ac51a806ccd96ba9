// Which operators a model uses, whether or not it can be run.
#pragma once

#include <map>
#include <string>

#include "onnx/model.h"

namespace heddle::onnx {

struct OperatorUse {
  /// Its nodes in the graph, in subgraphs, and once in each function that is called.
  size_t count = 0;
  bool known = true;
};

/// By operator, without Constant.
using Outline = std::map<std::string, OperatorUse>;

Outline outlineOf(const Model& model, const OpRegistry& registry, const OpRegistry& customOps);

/// Fails with `unsupported`, naming all that are unknown.
void expectKnownOperators(const Outline& outline);

}  // namespace heddle::onnx
