// Reads the elements of a model's tensors from its file or from external ones, straight into their
// storage.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/job.h"
#include "onnx/model.h"

namespace heddle::onnx {

/// A source for each of Model::externalFiles, under exactly that name.
using ExternalData = std::map<std::string, const ByteSource*>;

/// Lets large weights stay in their files, as lazy tensors (base/lazy.h). It points at any object
/// that the sources outlive. Once that is gone, reading such a weight fails.
using FileLease = std::weak_ptr<const void>;

/// Gives a tensor for each of Model::tensors; a sparse one comes back dense. A piece is a few
/// megabytes. The model and the sources must outlive the job. With a `lease`, large tensors are
/// lazy.
JobPtr<std::vector<Tensor>> startReadingWeights(const Model& model, const ByteSource& source,
                                                ExternalData external, FileLease lease);

}  // namespace heddle::onnx
