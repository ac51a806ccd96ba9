// Reads the elements of a model's tensors from its file or from external ones, straight into their
// storage.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/job.h"
#include "onnx/model.h"

namespace heddle::onnx {

/// A source for each of Model::externalFiles, under exactly that name.
using ExternalData = std::map<std::string, const ByteSource*>;

/// Gives a tensor for each of Model::tensors; a sparse one comes back dense. A piece is a few
/// megabytes. The model and the sources must outlive the job.
JobPtr<std::vector<Tensor>> startReadingWeights(const Model& model, const ByteSource& source,
                                                ExternalData external);

}  // namespace heddle::onnx
