#include "onnx/inputs.h"

#include <set>

#include "base/error.h"

namespace heddle::onnx {

Dims resolveShape(Dims shape, const NamedSizes& sizes) {
  for (Dim& dim : shape) {
    const std::string name = dim.name();
    if (name.empty()) continue;
    const auto given = sizes.find(name);
    if (given == sizes.end()) {
      dim = Dim::symbol(name);
    } else {
      dim = given->second < 0 ? Dim::symbol() : Dim(given->second);
    }
  }
  return shape;
}

Values addInputs(const std::vector<ValueProto>& inputs, const NamedSizes& sizes, Builder& builder) {
  Values values;
  std::set<std::string> dimensionNames;
  for (const auto& [name, declared] : inputs) {
    if (name.empty() || builder.find(name)) {
      fail(ErrorCode::InvalidModel, "the input \"", name, "\" has no name of its own");
    }
    if (declared.dtype == DType::Undefined) {
      fail(ErrorCode::Unsupported, "the input \"", name,
           "\" is not declared as a tensor or a map, a sequence of those, or an optional one");
    }
    ValueType type = declared;
    if (type.shape) {
      for (const Dim& dim : *type.shape) dimensionNames.emplace(dim.name());
      type.shape = resolveShape(*type.shape, sizes);
    }
    values.push_back(builder.input(name, std::move(type)));
  }
  dimensionNames.erase("");
  for (const auto& [name, size] : sizes) {
    if (!dimensionNames.contains(name)) {
      fail(ErrorCode::InvalidArgument, "no input has a dimension named \"", name, "\"; there are ",
           std::vector(dimensionNames.begin(), dimensionNames.end()));
    }
  }
  return values;
}

}  // namespace heddle::onnx
