// How a few operators are written in the default domain, where their expansions would not do: in
// forms that runtimes, Heddle among them, fuse again when they load the model.
#pragma once

#include <map>
#include <tuple>

#include "graph/builder.h"

namespace heddle::onnx {

/// Whether a node is an Attention whose mask has one row for all queries, as the expansions of
/// com.microsoft operators make it. ONNX Runtime refuses that, so its form has the rows repeated.
bool stretchesMask(const Graph& graph, const Node& node);

class StandardForms {
 public:
  /// Adds the form of a node, and gives its results; none if the expansion is to serve.
  Values add(const Node& node, const Values& operands);

 private:
  Value blockQuantizedProduct(const Node& node, Values operands);
  /// A matrix of this dtype and shape from a constant that holds its columns, in values of `bits`.
  /// Equal requests share their elements.
  Value transposed(Value source, size_t bits, DType dtype, const Shape& shape);

  /// Each source, which is kept so that its identity stays its own, and what was made of it.
  std::map<std::tuple<const void*, size_t, DType, Shape>, std::pair<Tensor, Tensor>> transposed_;
};

}  // namespace heddle::onnx
