#include "onnx/parse_types.h"

namespace heddle::onnx {
namespace {

Dim parseDimension(Fields fields) {
  std::string name;
  while (fields.next()) {
    if (fields.tag() == shape_field::kSize && fields.integer() >= 0) return fields.integer();
    if (fields.tag() == shape_field::kName) name = fields.string();
  }
  // Exporters write these for "any size", and do not mean that two such sizes are equal.
  return Dim::symbol(name == "?" || name == "-1" || name == "None" ? "" : name);
}

ValueType parseTensorType(Fields fields) {
  ValueType type;
  while (fields.next()) {
    if (fields.tag() == type_field::kElement && fields.integer() != 0) {
      type.dtype = dtypeFromOnnx(fields.integer());
    } else if (fields.tag() == type_field::kShape) {
      Dims& shape = type.shape.emplace();
      for (Fields dims = fields.message(); dims.next();) {
        if (dims.tag() == shape_field::kDimension) shape.push_back(parseDimension(dims.message()));
      }
    }
  }
  return type;
}

/// Only a map of numbers or strings has a type here.
ValueType parseMapType(Fields fields) {
  ValueType value;
  DType key = DType::Undefined;
  while (fields.next()) {
    if (fields.tag() == map_field::kKey) key = dtypeFromOnnx(fields.integer());
    if (fields.tag() == map_field::kValue) value = parseType(fields.message());
  }
  if (key == DType::Undefined || !value.isTensor()) return {};
  return {.dtype = value.dtype, .key = key};
}

}  // namespace

ValueType parseType(Fields fields) {
  while (fields.next()) {
    if (fields.tag() == type_field::kTensor) return parseTensorType(fields.message());
    if (fields.tag() == type_field::kMap) return parseMapType(fields.message());
    const bool sequence = fields.tag() == type_field::kSequence;
    if (!sequence && fields.tag() != type_field::kOptional) continue;
    for (Fields container = fields.message(); container.next();) {
      if (container.tag() != type_field::kElement) continue;
      const ValueType element = parseType(container.message());
      if (element.optional || (element.sequence && sequence)) return {};
      return {.dtype = element.dtype,
              .sequence = sequence || element.sequence,
              .optional = !sequence,
              .key = element.key};
    }
  }
  return {};
}

ValueProto parseValue(Fields fields) {
  ValueProto value;
  while (fields.next()) {
    if (fields.tag() == value_field::kName) value.name = fields.string();
    if (fields.tag() == value_field::kType) value.type = parseType(fields.message());
  }
  return value;
}

}  // namespace heddle::onnx
