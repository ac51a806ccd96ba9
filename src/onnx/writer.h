// Writes a Graph as an ONNX model.
#pragma once

#include <cstddef>

#include "graph/graph.h"
#include "onnx/bytes.h"

namespace heddle::onnx {

struct WriteOptions {
  /// Whether to use the default domain only. Otherwise the operators of com.microsoft and
  /// ai.onnx.ml are written as they are.
  bool standard = false;
};

/// What a file holds.
struct Written {
  /// Those of the main graph.
  size_t nodes = 0;
  size_t weightBytes = 0;
};

/// The model is at opset 21 unless a node or a dtype needs a newer one. Custom operators and
/// Heddle's own are replaced by their expansions. Weights go from their tensors straight to the
/// sink.
Written writeModel(const Graph& graph, ByteSink& sink, const WriteOptions& options = {});

}  // namespace heddle::onnx
