// The limits on branches and loops inside each other. They hold however the bodies came about:
// written one inside another, or brought together by inlining a graph.
#pragma once

#include "graph/graph.h"

namespace heddle {

[[noreturn]] void failForBodyDepth();

/// Fails if a graph cannot have this many nodes.
void expectNodeCount(size_t count);

/// Lives while a node's types are inferred. A loop infers its body again until the types settle, so
/// loops inside each other can take exponential time. This fails with `limit-exceeded` before they
/// do, and for a node whose bodies are too deep or too large.
class InferenceGuard {
 public:
  explicit InferenceGuard(const Node& node);
  ~InferenceGuard();
  InferenceGuard(const InferenceGuard&) = delete;
  InferenceGuard& operator=(const InferenceGuard&) = delete;

 private:
  bool isOutermost_ = false;
};

}  // namespace heddle
