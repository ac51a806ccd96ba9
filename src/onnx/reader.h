// Reads an ONNX model into a Graph, in two steps, so that a caller can fetch the model's external
// data in between:
//
//   ModelReader reader(file);
//   for (const std::string& name : reader.externalFiles()) options.externalData[name] = ...;
//   Graph graph = reader.read(builtinOps(), options);
//
// parser.h and importer.h offer the same steps as jobs, for a caller that must not block.
#pragma once

#include <string>
#include <vector>

#include "onnx/importer.h"
#include "onnx/parser.h"

namespace heddle::onnx {

class ModelReader {
 public:
  /// Reads all but the weights; fails with `invalid-model`. `source` must outlive the reader.
  explicit ModelReader(const ByteSource& source)
      : source_(source), model_(startParsing(source)->complete()) {}

  const std::vector<std::string>& externalFiles() const { return model_.externalFiles; }

  /// Reads each weight straight into its tensor, and builds the graph. Without a lease among the
  /// options, that refers to no source.
  Graph read(const OpRegistry& registry, const ReadOptions& options = {}) const {
    return startImporting(model_, source_, registry, options)->complete();
  }

 private:
  const ByteSource& source_;
  Model model_;
};

}  // namespace heddle::onnx
