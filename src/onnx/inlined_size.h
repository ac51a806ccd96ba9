// How large a model is once its functions are inlined. Functions that call each other can make a
// small file into an endless graph.
#pragma once

#include "onnx/model.h"

namespace heddle::onnx {

/// Fails with `limit-exceeded` if the model would nest too deeply or grow too large. It builds
/// nothing, and looks at each function once.
void expectInlinable(const Model& model, const OpRegistry& customOps);

}  // namespace heddle::onnx
