#include "graph/nesting.h"

#include <optional>

#include "base/error.h"
#include "base/limits.h"

namespace heddle {
namespace {

/// How many more nodes may be inferred for the outermost node that has bodies. Those nodes are
/// added to many builders, none of which knows of the others.
thread_local std::optional<size_t> inferencesLeft;

/// Adds the nodes in the bodies of `node`, which lies in `depth` others, to `count`.
void countBodyNodes(const Node& node, int depth, size_t& count) {
  for (const Graph* body : subgraphsOf(node)) {
    if (depth == kMaxBodyDepth) failForBodyDepth();
    expectNodeCount(count += body->nodes().size());
    for (const Node& inner : body->nodes()) countBodyNodes(inner, depth + 1, count);
  }
}

}  // namespace

void failForBodyDepth() {
  fail(ErrorCode::LimitExceeded, "branches and loops nest more than ", kMaxBodyDepth, " deep");
}

void expectNodeCount(size_t count) {
  if (count > kMaxNodes) fail(ErrorCode::LimitExceeded, "a graph may have ", kMaxNodes, " nodes");
}

InferenceGuard::InferenceGuard(const Node& node) {
  if (inferencesLeft) {
    if (*inferencesLeft == 0) {
      fail(ErrorCode::LimitExceeded, "the types in its nested loops take too long to infer");
    }
    --*inferencesLeft;
  } else if (hasSubgraph(node)) {
    size_t count = 0;
    countBodyNodes(node, 0, count);
    inferencesLeft = kFreeInferences + kInferencesPerBodyNode * count;
    isOutermost_ = true;
  }
}

InferenceGuard::~InferenceGuard() {
  if (isOutermost_) inferencesLeft.reset();
}

}  // namespace heddle
