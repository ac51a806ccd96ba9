#include "ops/ml/forest.h"

#include <algorithm>

#include "graph/expressions.h"

namespace heddle::ops {
namespace {

template <class T>
Tensor asBytes(const std::vector<T>& items) {
  return Tensor::borrow(DType::Uint8, {static_cast<int64_t>(items.size() * sizeof(T))},
                        items.data())
      .clone();
}

/// LightGBM tests a set of categories with one branch for each, which all pass to the same node.
/// This turns such a run into one test of membership, which takes fewer steps.
void joinEqualities(Forest& forest, uint32_t first) {
  // Also ends the loop if the run is a cycle.
  constexpr int kMostMembers = 256;
  TreeNode& node = forest.nodes[first];
  if (node.mode != TreeNode::Equal) return;
  for (int members = 1; members < kMostMembers; ++members) {
    const TreeNode& next = forest.nodes[node.fail];
    if (next.mode != TreeNode::Equal || next.feature != node.feature || next.pass != node.pass)
      return;
    forest.addNumber(first, forest.numbers[next.numbers].value);
    node.mode = TreeNode::Member;
    node.missingPasses |= next.missingPasses;
    node.fail = next.fail;
  }
}

/// Lists the nodes of one tree after another, each after those that it leads to. Several branches
/// may lead to one node, which is then listed once for its tree.
class TreeOrder {
 public:
  explicit TreeOrder(Forest& forest) : forest_(forest), visits_(forest.nodes.size()) {
    for (const uint32_t root : forest.roots) addTree(root);
  }

  std::vector<uint32_t> order;
  std::vector<uint32_t> bounds{0};

 private:
  static constexpr size_t kMostRepeatedNodes = size_t{1} << 22;

  void addTree(uint32_t root) {
    const auto listed = static_cast<uint32_t>(2 * bounds.size());
    const uint32_t onPath = listed - 1;
    for (std::vector<uint32_t> path{root}; !path.empty();) {
      const uint32_t at = path.back();
      joinEqualities(forest_, at);
      const TreeNode& node = forest_.nodes[at];
      visits_[at] = onPath;
      const uint32_t child = visits_[node.pass] == listed ? node.fail : node.pass;
      if (node.mode == TreeNode::Leaf || visits_[child] == listed) {
        visits_[at] = listed;
        order.push_back(at);
        path.pop_back();
      } else if (visits_[child] == onPath) {
        fail(ErrorCode::InvalidArgument, "tree ", bounds.size() - 1,
             " has a cycle through the node at position ", child);
      } else {
        path.push_back(child);
      }
    }
    // Trees that share their branches could make a small file into billions of nodes.
    if (order.size() > std::max(kMostRepeatedNodes, 16 * forest_.nodes.size()))
      fail(ErrorCode::LimitExceeded, "the trees repeat shared nodes too often");
    bounds.push_back(static_cast<uint32_t>(order.size()));
  }

  Forest& forest_;
  /// For each node, how far the last tree to reach it has got with it.
  std::vector<uint32_t> visits_;
};

void forestShape(ShapeCall& call) {
  call.expectAtLeast(call.dim(0, 1), call.attributes.integer("features"), "the number of features");
  call.setShape({call.dim(0, 0), call.attributes.integer("targets")});
}

}  // namespace

void Forest::addNumber(size_t node, double value, uint32_t target) {
  numbers.push_back({value, target, nodes[node].numbers});
  nodes[node].numbers = static_cast<uint32_t>(numbers.size() - 1);
}

Value forestScores(Value x, Forest forest, int64_t targets, Aggregate aggregate, double unscored) {
  static const OpRef kOp = makeOp({.name = "heddle.Forest",
                                   .signature = "X:F -> Y:F",
                                   .attributes = "*",
                                   .shape = forestShape});
  const TreeOrder trees(forest);
  int64_t features = 0;
  for (const TreeNode& node : forest.nodes) {
    if (node.mode != TreeNode::Leaf) features = std::max(features, int64_t{node.feature} + 1);
  }
  const Value scores = x.builder().add(kOp, {x},
                                       {{"nodes", asBytes(forest.nodes)},
                                        {"numbers", asBytes(forest.numbers)},
                                        {"order", asBytes(trees.order)},
                                        {"bounds", asBytes(trees.bounds)},
                                        {"features", features},
                                        {"targets", targets},
                                        {"aggregate", static_cast<int>(aggregate)},
                                        {"unscored", unscored}})[0];
  return aggregate == Aggregate::Average ? scores / forest.roots.size() : scores;
}

}  // namespace heddle::ops
