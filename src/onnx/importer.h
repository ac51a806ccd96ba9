// Builds the Graph that a parsed model describes: resolves names, inlines the model's functions,
// and hands each node to the upgrades and each subgraph to the builders of control flow.
#pragma once

#include "base/job.h"
#include "graph/graph.h"
#include "onnx/inputs.h"
#include "onnx/model.h"
#include "onnx/weights.h"

namespace heddle::onnx {

struct ReadOptions {
  /// Sizes for named dimensions of the inputs. A name that no input has is an error.
  NamedSizes dims;
  ExternalData externalData;
  /// Operators that win over a built-in and over a function of the model, and that get their nodes
  /// as they were written. Those count that are there when the reading starts.
  const OpRegistry* customOps = nullptr;
  /// With one, the graph reads its large constants from the sources only when they are needed. A
  /// session that has consumed it needs the sources no longer.
  FileLease lease;
};

/// Refuses unknown operators and endless functions at once. The job reads the weights, and then
/// adds the main graph's nodes one by one. The model and the sources must outlive it, but not its
/// graph, unless there is a lease.
JobPtr<Graph> startImporting(const Model& model, const ByteSource& source,
                             const OpRegistry& registry, const ReadOptions& options);

}  // namespace heddle::onnx
