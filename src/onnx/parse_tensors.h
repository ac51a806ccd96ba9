// Decodes where a tensor's elements lie, and keeps external ones within the model's folder.
#pragma once

#include "onnx/model.h"

namespace heddle::onnx {

/// The TensorProto, or the SparseTensorProto, in the present field.
TensorProto parseTensor(const Fields& field);
TensorProto parseSparseTensor(const Fields& field);

}  // namespace heddle::onnx
