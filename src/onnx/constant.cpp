#include "onnx/constant.h"

#include "base/error.h"

namespace heddle::onnx {

Tensor constantOf(const Attributes& attributes) {
  if (attributes.end() - attributes.begin() != 1) {
    fail(ErrorCode::InvalidModel, "it must have exactly one attribute");
  }
  const auto strings = [](const std::vector<std::string>& items, Shape shape) {
    Tensor tensor = Tensor::allocate(DType::String, std::move(shape));
    for (size_t i = 0; i < items.size(); ++i) tensor.setString(i, items[i]);
    return tensor;
  };
  const std::string& name = attributes.begin()->name;
  if (name == "value" || name == "sparse_value") return attributes.tensor(name);
  if (name == "value_float") return Tensor::scalar(DType::Float32, attributes.real(name));
  if (name == "value_int") return Tensor::fromInts(DType::Int64, {}, {attributes.integer(name)});
  if (name == "value_string") return strings({attributes.string(name)}, {});
  if (name == "value_floats") {
    const std::vector<double>& values = attributes.reals(name);
    return Tensor::fromDoubles(DType::Float32, {std::ssize(values)}, values);
  }
  if (name == "value_ints") {
    const Ints& values = attributes.ints(name);
    return Tensor::fromInts(DType::Int64, {std::ssize(values)}, values);
  }
  if (name == "value_strings") {
    return strings(attributes.strings(name), {std::ssize(attributes.strings(name))});
  }
  fail(ErrorCode::InvalidModel, "there is no attribute named ", name);
}

}  // namespace heddle::onnx
