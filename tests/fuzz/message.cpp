#include "message.h"

// Protozero only asserts that a field's number is valid.
// NOLINTNEXTLINE(readability-identifier-naming)
#define protozero_assert(holds) heddle::fuzz::expectWellFormed(holds)

#include <protozero/exception.hpp>

namespace heddle::fuzz {
static void expectWellFormed(bool holds) {
  if (!holds) throw protozero::exception();
}
}  // namespace heddle::fuzz

#include <map>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <set>

namespace heddle::fuzz {
namespace {

using namespace onnx;
using Place = std::pair<Kind, Tag>;

const std::map<Place, Kind> kChildren = {
    {{Kind::Model, model_field::kGraph}, Kind::Graph},
    {{Kind::Model, model_field::kOpset}, Kind::Opset},
    {{Kind::Model, model_field::kFunction}, Kind::Function},
    {{Kind::Function, function_field::kNode}, Kind::Node},
    {{Kind::Function, function_field::kOpset}, Kind::Opset},
    {{Kind::Function, function_field::kDefault}, Kind::Attribute},
    {{Kind::Graph, graph_field::kNode}, Kind::Node},
    {{Kind::Graph, graph_field::kInitializer}, Kind::Tensor},
    {{Kind::Graph, graph_field::kSparseInitializer}, Kind::Sparse},
    {{Kind::Graph, graph_field::kInput}, Kind::Value},
    {{Kind::Graph, graph_field::kOutput}, Kind::Value},
    {{Kind::Node, node_field::kAttribute}, Kind::Attribute},
    {{Kind::Attribute, attribute_field::kTensor}, Kind::Tensor},
    {{Kind::Attribute, attribute_field::kGraph}, Kind::Graph},
    {{Kind::Attribute, attribute_field::kValueType}, Kind::Type},
    {{Kind::Attribute, attribute_field::kSparseTensor}, Kind::Sparse},
    {{Kind::Sparse, sparse_field::kValues}, Kind::Tensor},
    {{Kind::Sparse, sparse_field::kIndices}, Kind::Tensor},
    {{Kind::Value, value_field::kType}, Kind::Type},
    {{Kind::Type, type_field::kTensor}, Kind::TensorType},
    {{Kind::Type, type_field::kSequence}, Kind::Container},
    {{Kind::Type, type_field::kOptional}, Kind::Container},
    {{Kind::Container, type_field::kElement}, Kind::Type},
    {{Kind::TensorType, type_field::kShape}, Kind::Shape},
    {{Kind::Shape, shape_field::kDimension}, Kind::Dimension},
};

/// Packed integers become a field each.
const std::set<Place> kPacked = {{Kind::Tensor, tensor_field::kDims},
                                 {Kind::Tensor, tensor_field::kInt32s},
                                 {Kind::Tensor, tensor_field::kInt64s},
                                 {Kind::Sparse, sparse_field::kDims},
                                 {Kind::Attribute, attribute_field::kInts}};

Message decode(protozero::pbf_reader reader, Kind kind) {
  Message message{kind};
  while (reader.next()) {
    const Tag tag = reader.tag();
    if (reader.has_wire_type(protozero::pbf_wire_type::varint)) {
      message.add(tag, reader.get_int64());
    } else if (reader.has_wire_type(protozero::pbf_wire_type::fixed32)) {
      message.add(tag, reader.get_float());
    } else if (!reader.has_wire_type(protozero::pbf_wire_type::length_delimited)) {
      reader.skip();
    } else if (const auto child = kChildren.find({kind, tag}); child != kChildren.end()) {
      message.add(tag, decode(reader.get_message(), child->second));
    } else if (kPacked.contains({kind, tag})) {
      for (const int64_t value : reader.get_packed_int64()) message.add(tag, value);
    } else {
      message.add(tag, reader.get_string());
    }
  }
  return message;
}

void collect(Message& message, std::optional<Kind> wanted, std::vector<Message*>& found) {
  if (!wanted || message.kind == wanted) found.push_back(&message);
  for (Field& field : message.fields) {
    if (auto* inner = std::get_if<Message>(&field.value)) collect(*inner, wanted, found);
  }
}

}  // namespace

void Message::erase(Tag tag) {
  fields.remove_if([&](const Field& field) { return field.tag == tag; });
}

std::vector<Message*> Message::find(std::optional<Kind> wanted) {
  std::vector<Message*> found;
  collect(*this, wanted, found);
  return found;
}

std::optional<Message> decodeModel(std::string_view bytes) try {
  return decode({bytes.data(), bytes.size()}, Kind::Model);
} catch (const protozero::exception&) {
  return std::nullopt;
}

std::string encode(const Message& message) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const auto& [tag, value] : message.fields) {
    if (const auto* integer = std::get_if<int64_t>(&value)) writer.add_int64(tag, *integer);
    if (const auto* real = std::get_if<float>(&value)) writer.add_float(tag, *real);
    if (const auto* string = std::get_if<std::string>(&value)) writer.add_string(tag, *string);
    if (const auto* inner = std::get_if<Message>(&value)) writer.add_string(tag, encode(*inner));
  }
  return bytes;
}

}  // namespace heddle::fuzz
