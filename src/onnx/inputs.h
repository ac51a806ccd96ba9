// Adds a model's inputs to a graph, with the sizes that the caller gives their dimensions.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/builder.h"
#include "onnx/model.h"

namespace heddle::onnx {

/// Sizes for named dimensions. With -1, the dimensions of that name stay free, and lose the name.
using NamedSizes = std::map<std::string, int64_t>;

/// A declared shape with the given sizes, and with a symbol of its own for each other dimension.
/// ONNX Runtime ignores names, so files give one name to sizes that differ.
Dims resolveShape(Dims shape, const NamedSizes& sizes);

/// Fails if `sizes` has a name that no input has.
Values addInputs(const std::vector<ValueProto>& inputs, const NamedSizes& sizes, Builder& builder);

}  // namespace heddle::onnx
