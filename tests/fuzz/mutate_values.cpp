// The mutations of numbers, dtypes and bytes.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>

#include "base/element.h"
#include "base/text.h"
#include "mutator.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t maxSize);

namespace heddle::fuzz {
namespace {

using namespace onnx;

constexpr double kMostTensorBytes = 8192;

bool isDType(int64_t number) { return number >= 1 && number <= 26 && number != 14 && number != 15; }

/// A number in a field, or an element among a tensor's raw bytes.
template <class T>
struct Number {
  T value;
  std::function<void(T)> set;
};

template <class T>
void addFields(Message& model, Kind kind, std::initializer_list<Tag> tags,
               std::vector<Number<T>>& numbers) {
  for (Message* message : model.find(kind)) {
    for (const Tag tag : tags) {
      for (T* field : message->all<T>(tag))
        numbers.push_back({*field, [field](T value) { *field = value; }});
    }
  }
}

/// Only the first few of each tensor, lest weights crowd out all else.
template <class Element, class T>
void addElements(Message& model, std::vector<Number<T>>& numbers) {
  constexpr size_t kMostElements = 8;
  for (Message* tensor : model.find(Kind::Tensor)) {
    if (tensor->get<int64_t>(tensor_field::kDType) != static_cast<int>(kDTypeOf<Element>)) continue;
    for (std::string* raw : tensor->all<std::string>(tensor_field::kRaw)) {
      for (size_t i = 0; i < std::min(raw->size() / sizeof(Element), kMostElements); ++i) {
        char* at = raw->data() + i * sizeof(Element);
        Element element;
        std::memcpy(&element, at, sizeof element);
        numbers.push_back({element, [at](T value) {
                             const auto narrowed = static_cast<Element>(value);
                             std::memcpy(at, &narrowed, sizeof narrowed);
                           }});
      }
    }
  }
}

}  // namespace

int64_t Mutator::anyInteger() {
  if (!oneIn(3)) return pick<int64_t>({0, 0, 1, 1, 2, 2, 3, 4, 5, 7, 16, 17, 33, -1, -1, -2, -3});
  const uint64_t power = uint64_t{1}
                         << pick<int>({8, 11, 16, 20, 30, 31, 31, 32, 32, 53, 62, 63, 63});
  const uint64_t near = power + below(3) - 1;
  return static_cast<int64_t>(oneIn(4) ? -near : near);
}

float Mutator::anyFloat() {
  using Limits = std::numeric_limits<float>;
  if (oneIn(3)) return static_cast<float>(anyInteger());
  return pick<float>({0, -0.0F, 0.5F, 1.5F, -1, 1e-3F, Limits::denorm_min(), Limits::max(),
                      Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()});
}

int64_t Mutator::anyDType() {
  return oneIn(2) ? pick<int64_t>({1, 1, 7, 7, 6, 9, 10, 11}) : static_cast<int64_t>(below(28));
}

Message Mutator::anyTensor(int64_t dtype, const Ints& shape) {
  Message tensor{Kind::Tensor};
  for (const int64_t size : shape) tensor.add(tensor_field::kDims, size);
  // refillTensors repeats these, or cuts them short.
  constexpr size_t kElements = 8;
  std::string raw(kElements * sizeof(int64_t), '\0');
  const bool isPlain = isDType(dtype) && static_cast<DType>(dtype) != DType::String;
  for (size_t i = 0; isPlain && i < kElements; ++i) {
    storeInt(static_cast<DType>(dtype), raw.data(), i,
             oneIn(4) ? anyInteger() : static_cast<int64_t>(below(4)));
  }
  return tensor.add(tensor_field::kDType, dtype).add(tensor_field::kRaw, raw);
}

Message Mutator::anyAttribute(const AttributeSpec& spec) {
  using namespace attribute_field;
  const auto word = [&] {
    return std::string(spec.choices.empty() ? pick<std::string_view>({"", " ", "Tanh", "Affine",
                                                                      "ii->i", "...i,ij", "VALID"})
                                            : pick(spec.choices));
  };
  Message attribute{Kind::Attribute};
  attribute.add(kName, std::string(spec.name));
  for (auto count = pick<size_t>({1, 2, 2, 2, 3, 4, 4, 6}); count > 0; --count) {
    switch (spec.kind) {
      case AttributeKind::Int: return attribute.add(kInt, oneIn(8) ? anyDType() : anyInteger());
      case AttributeKind::Float: return attribute.add(kFloat, anyFloat());
      case AttributeKind::String: return attribute.add(kString, word());
      case AttributeKind::Ints: attribute.add(kInts, oneIn(2) ? 1 : anyInteger()); break;
      case AttributeKind::Floats: attribute.add(kFloats, anyFloat()); break;
      case AttributeKind::Strings: attribute.add(kStrings, word()); break;
      case AttributeKind::Tensor: return attribute.add(kTensor, anyTensor(anyDType(), {1}));
      default: return attribute.add(kGraph, *any(Kind::Graph));
    }
  }
  return attribute;
}

void Mutator::changeInteger() {
  std::vector<Number<int64_t>> numbers;
  addFields(model_, Kind::Tensor, {tensor_field::kDims, tensor_field::kInt64s}, numbers);
  addFields(model_, Kind::Sparse, {sparse_field::kDims}, numbers);
  addFields(model_, Kind::Attribute, {attribute_field::kInt, attribute_field::kInts}, numbers);
  for (Message* dim : model_.find(Kind::Dimension)) {
    numbers.push_back({dim->get<int64_t>(shape_field::kSize),
                       [dim](int64_t size) { dim->set(shape_field::kSize, size); }});
  }
  addElements<int64_t>(model_, numbers);
  addElements<int32_t>(model_, numbers);
  if (numbers.empty()) return;

  const Number<int64_t> chosen = pick(numbers);
  const int64_t value = anyInteger();
  chosen.set(value);
  // Sizes that were equal often have to stay so.
  const size_t spread = below(3);
  for (const Number<int64_t>& number : numbers) {
    if (number.value == chosen.value && below(2) < spread) number.set(value);
  }
}

void Mutator::changeFloat() {
  std::vector<Number<float>> numbers;
  addFields(model_, Kind::Attribute, {attribute_field::kFloat, attribute_field::kFloats}, numbers);
  addElements<float>(model_, numbers);
  if (!numbers.empty()) pick(numbers).set(anyFloat());
}

void Mutator::changeDType() {
  std::vector<Number<int64_t>> dtypes;
  addFields(model_, Kind::Tensor, {tensor_field::kDType}, dtypes);
  addFields(model_, Kind::TensorType, {type_field::kElement}, dtypes);
  const int64_t from = pick(dtypes).value;
  const int64_t to = anyDType();
  const bool everywhere = !oneIn(3);
  for (const Number<int64_t>& dtype : dtypes) {
    if (dtype.value == from && (everywhere || oneIn(3))) dtype.set(to);
  }
}

void Mutator::changeOpset() {
  if (Message* opset = any(Kind::Opset))
    opset->set(opset_field::kVersion, static_cast<int64_t>(below(29)));
}

void Mutator::changeBytes() {
  std::vector<std::string*> strings;
  for (Field& field : pick(model_.find())->fields) {
    if (auto* string = std::get_if<std::string>(&field.value)) strings.push_back(string);
  }
  std::string* chosen = pick(strings);
  if (chosen == nullptr) return;
  const size_t size = chosen->size();
  chosen->resize(size + 16);
  chosen->resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(chosen->data()), size, size + 16));
}

void refillTensors(Message& model) {
  for (Message* tensor : model.find(Kind::Tensor)) {
    const auto dtype = tensor->get<int64_t>(tensor_field::kDType);
    auto raw = tensor->get<std::string>(tensor_field::kRaw);
    if (!isDType(dtype) || tensor->all<std::string>(tensor_field::kRaw).empty()) continue;
    double bytes = bitsOf(static_cast<DType>(dtype)) / 8.0;
    for (const int64_t* size : tensor->all<int64_t>(tensor_field::kDims))
      bytes *= static_cast<double>(*size);
    if (!(bytes >= 0 && bytes <= kMostTensorBytes)) continue;

    if (static_cast<DType>(dtype) == DType::String) {
      tensor->erase(tensor_field::kRaw);
      for (; bytes > 0; bytes -= sizeof(int64_t)) tensor->add(tensor_field::kStrings, text(bytes));
      continue;
    }
    if (raw.empty()) raw.assign(sizeof(int64_t), '\0');
    const auto needed = static_cast<size_t>(std::ceil(bytes));
    while (raw.size() < needed) raw += raw;
    tensor->set(tensor_field::kRaw, raw.substr(0, needed));
  }
}

}  // namespace heddle::fuzz
