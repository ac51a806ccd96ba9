// Restates a graph in operators that a model file can hold.
#pragma once

#include "graph/graph.h"
#include "onnx/standard_forms.h"

namespace heddle::onnx {

/// One serves all the graphs of a model, so that weights which they share stay shared.
class Standardizer {
 public:
  /// With `defaultDomainOnly`, the operators of com.microsoft and ai.onnx.ml are replaced too.
  explicit Standardizer(bool defaultDomainOnly) : defaultDomainOnly_(defaultDomainOnly) {}

  /// Replaces each custom operator, and each of Heddle's own, by its standard form or else by its
  /// expansion, and fails with `unsupported` if it has neither. Dtypes and names stay as they are,
  /// and so do subgraphs and the mark of ops/nn/only_in_training.h.
  Graph restate(Graph graph);

 private:
  bool keeps(const Graph& graph, const Node& node) const;
  Values addReplacement(Builder& builder, const Node& node, const Values& operands);
  Graph restateOnce(const Graph& graph);

  bool defaultDomainOnly_;
  StandardForms forms_;
};

}  // namespace heddle::onnx
