// The numbers that onnx.proto gives to the fields that Heddle reads or writes.
#pragma once

#include <cstdint>

namespace heddle::onnx {

/// A field's number in its message.
using Tag = uint32_t;

namespace model_field {
inline constexpr Tag kIrVersion = 1, kProducer = 2, kDocString = 6, kGraph = 7, kOpset = 8,
                     kMetadata = 14, kFunction = 25;
}
namespace opset_field {
inline constexpr Tag kDomain = 1, kVersion = 2;
}
namespace function_field {
inline constexpr Tag kName = 1, kInput = 4, kOutput = 5, kNode = 7, kOpset = 9, kDomain = 10,
                     kDefault = 11, kOverload = 13;
}
namespace graph_field {
inline constexpr Tag kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12,
                     kSparseInitializer = 15;
}
namespace node_field {
inline constexpr Tag kInput = 1, kOutput = 2, kName = 3, kOp = 4, kAttribute = 5, kDomain = 7,
                     kOverload = 8, kMetadata = 9;
}
namespace attribute_field {
inline constexpr Tag kName = 1, kFloat = 2, kInt = 3, kString = 4, kTensor = 5, kGraph = 6,
                     kFloats = 7, kInts = 8, kStrings = 9, kValueType = 14, kType = 20,
                     kReference = 21, kSparseTensor = 22;
}
namespace tensor_field {
inline constexpr Tag kDims = 1, kDType = 2, kFloats = 4, kInt32s = 5, kStrings = 6, kInt64s = 7,
                     kName = 8, kRaw = 9, kDoubles = 10, kUint64s = 11, kExternal = 13,
                     kLocation = 14;
}
namespace sparse_field {
inline constexpr Tag kValues = 1, kIndices = 2, kDims = 3;
}
namespace entry_field {
inline constexpr Tag kKey = 1, kValue = 2;
}
namespace value_field {
inline constexpr Tag kName = 1, kType = 2;
}
/// TypeProto, then the messages in it, of which each has its element's type first.
namespace type_field {
inline constexpr Tag kTensor = 1, kSequence = 4, kMap = 5, kOptional = 9, kElement = 1, kShape = 2;
}
namespace map_field {
inline constexpr Tag kKey = 1, kValue = 2;
}
/// TensorShapeProto, then its Dimension.
namespace shape_field {
inline constexpr Tag kDimension = 1, kSize = 1, kName = 2;
}

/// AttributeProto.AttributeType.
enum class AttributeType : uint8_t {
  Undefined = 0,
  Float = 1,
  Int = 2,
  String = 3,
  Tensor = 4,
  Graph = 5,
  Floats = 6,
  Ints = 7,
  Strings = 8,
  ValueType = 13,
};

}  // namespace heddle::onnx
