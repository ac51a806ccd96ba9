// ONNX's messages as trees that can be edited, whether or not they make sense.
#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "onnx/schema.h"

namespace heddle::fuzz {

using onnx::Tag;

enum class Kind : uint8_t {
  Model,
  Opset,
  Function,
  Graph,
  Node,
  Attribute,
  Tensor,
  Sparse,
  Value,
  Type,
  Container,
  TensorType,
  Shape,
  Dimension,
};

struct Field;

struct Message {
  /// The values of this type in the fields with this tag.
  template <class T>
  std::vector<T*> all(Tag tag);
  /// The last of them, or a default.
  template <class T>
  T get(Tag tag);

  template <class T>
  Message& add(Tag tag, T value);
  /// Replaces all fields with this tag.
  template <class T>
  Message& set(Tag tag, T value);
  void erase(Tag tag);

  /// This message and all inside it, or those of one kind.
  std::vector<Message*> find(std::optional<Kind> wanted = std::nullopt);

  Kind kind = Kind::Model;
  /// A list, so that adding a field moves no other.
  std::list<Field> fields;
};

struct Field {
  Tag tag;
  std::variant<int64_t, float, std::string, Message> value;
};

/// Nothing if the bytes are no message.
std::optional<Message> decodeModel(std::string_view bytes);
std::string encode(const Message& message);

template <class T>
std::vector<T*> Message::all(Tag tag) {
  std::vector<T*> values;
  for (Field& field : fields) {
    T* value = std::get_if<T>(&field.value);
    if (field.tag == tag && value != nullptr) values.push_back(value);
  }
  return values;
}

template <class T>
T Message::get(Tag tag) {
  const std::vector<T*> values = all<T>(tag);
  return values.empty() ? T() : *values.back();
}

template <class T>
Message& Message::add(Tag tag, T value) {
  fields.push_back({tag, std::move(value)});
  return *this;
}

template <class T>
Message& Message::set(Tag tag, T value) {
  erase(tag);
  return add(tag, std::move(value));
}

}  // namespace heddle::fuzz
