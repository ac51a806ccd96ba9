// Decodes the types that a model declares.
#pragma once

#include "onnx/model.h"

namespace heddle::onnx {

/// A TypeProto. What Heddle lacks, such as a map, has an undefined dtype.
ValueType parseType(Fields fields);

/// A ValueInfoProto.
ValueProto parseValue(Fields fields);

}  // namespace heddle::onnx
