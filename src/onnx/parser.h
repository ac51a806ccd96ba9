// Decodes a model's file, all but the elements of its tensors.
#pragma once

#include "base/job.h"
#include "onnx/model.h"

namespace heddle::onnx {

/// A piece is a node or an initializer of the main graph, or a function. What is malformed is an
/// `invalid-model` error. `source` must outlive the job.
JobPtr<Model> startParsing(const ByteSource& source);

}  // namespace heddle::onnx
