// Adds a model's inputs to a graph, with the sizes that the caller gives their dimensions.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/builder.h"
#include "onnx/model.h"

namespace heddle::onnx {

/// Sizes for named dimensions. With -1, each dimension of that name takes any size, whatever the
/// others have.
using NamedSizes = std::map<std::string, int64_t>;

/// A declared shape in the builder's symbols, one for each name, and in the given sizes.
Dims resolveShape(Dims shape, const NamedSizes& sizes, Builder& builder);

/// Fails if `sizes` has a name that no input has.
Values addInputs(const std::vector<ValueProto>& inputs, const NamedSizes& sizes, Builder& builder);

}  // namespace heddle::onnx
