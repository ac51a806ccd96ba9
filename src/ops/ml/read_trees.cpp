#include "ops/ml/read_trees.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "ops/ml/common.h"

namespace heddle::ops {
namespace {

/// In the order of TreeNode::Mode.
constexpr auto kModeNames =
    std::to_array<std::string_view>({"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT",
                                     "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"});

/// An attribute with an element for each node, or for each weight.
class TreeColumn {
 public:
  /// The attribute's name is `name` and then `suffix`.
  TreeColumn(const Attributes& attributes, const char* name, size_t length, const char* suffix = "")
      : name_(text(name, suffix)),
        list_(listOf(attributes, {text(name_, "_as_tensor").c_str(), name_.c_str()})) {
    expectLength(name_.c_str(), list_.size(), length);
    if (list_.dtype() == DType::String) fail(ErrorCode::InvalidArgument, name_, " must be numbers");
  }

  int64_t integer(size_t at) const { return list_.intAt(at); }
  double real(size_t at) const { return list_.doubleAt(at); }

  /// An element that has to be below `end`, and not negative.
  uint32_t index(size_t at, int64_t end) const {
    const int64_t value = integer(at);
    if (value < 0 || value >= end) {
      fail(ErrorCode::InvalidArgument, name_, "[", at, "] is ", value, ", and must be from 0 to ",
           end - 1);
    }
    return static_cast<uint32_t>(value);
  }

 private:
  std::string name_;
  Tensor list_;
};

/// Gives each node that is no leaf its feature and its way for NaN.
void readFeatures(const Attributes& attributes, std::span<TreeNode> nodes) {
  const TreeColumn features(attributes, "nodes_featureids", nodes.size());
  const Ints missing = attributes.intsOr("nodes_missing_value_tracks_true", {});
  if (!missing.empty())
    expectLength("nodes_missing_value_tracks_true", missing.size(), nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i].mode == TreeNode::Leaf) continue;
    nodes[i].feature = features.index(i, INT32_MAX);
    nodes[i].missingPasses =
        nodes[i].mode == TreeNode::Unequal || (!missing.empty() && missing[i] == 1);
  }
}

/// Finds a node's position from its tree's id and its own, in a hash table with open addressing.
class NodeIds {
 public:
  NodeIds(const Ints& trees, const Ints& ids)
      : trees_(trees), ids_(ids), slots_(std::bit_ceil(2 * ids.size() + 1), kFree) {
    for (uint32_t i = 0; i < ids.size(); ++i) {
      if (std::exchange(slotOf(trees[i], ids[i]), i) != kFree)
        fail(ErrorCode::InvalidArgument, "tree ", trees[i], " has two nodes with the id ", ids[i]);
    }
  }

  uint32_t find(int64_t tree, int64_t id) {
    // Most exporters number a tree's nodes in a row, and then the table is seldom read.
    const uint32_t guess = origin_ + static_cast<uint32_t>(id);
    if (guess < ids_.size() && trees_[guess] == tree && ids_[guess] == id) return guess;
    const uint32_t position = slotOf(tree, id);
    if (position == kFree) fail(ErrorCode::InvalidArgument, "tree ", tree, " has no node ", id);
    origin_ = position - static_cast<uint32_t>(id);
    return position;
  }

 private:
  static constexpr uint32_t kFree = UINT32_MAX;

  uint32_t& slotOf(int64_t tree, int64_t id) {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    const uint64_t key = (static_cast<uint64_t>(tree) << 32) + static_cast<uint64_t>(id);
    for (auto at = static_cast<size_t>((key * kGoldenRatio) >> 32);; ++at) {
      uint32_t& slot = slots_[at & (slots_.size() - 1)];
      if (slot == kFree || (trees_[slot] == tree && ids_[slot] == id)) return slot;
    }
  }

  const Ints& trees_;
  const Ints& ids_;
  std::vector<uint32_t> slots_;
  /// The position of the node that the table last gave, less its id.
  uint32_t origin_ = 0;
};

TreeNode::Mode modeNamed(std::string_view name) {
  if (name == kModeNames[TreeNode::Leaf]) return TreeNode::Leaf;
  const auto mode = std::ranges::find(kModeNames, name) - kModeNames.begin();
  if (mode == TreeNode::Member || mode == std::ssize(kModeNames))
    fail(ErrorCode::InvalidArgument, "nodes_modes has the unknown mode \"", name, "\"");
  return static_cast<TreeNode::Mode>(mode);
}

/// Each set in membership_values ends with a NaN, which the last may lack.
void readMembers(const Attributes& attributes, Forest& forest) {
  const Tensor list = listOf(attributes, {"membership_values"});
  const TreeColumn members(attributes, "membership_values", list.size());
  size_t next = 0;
  for (size_t i = 0; i < forest.nodes.size(); ++i) {
    if (forest.nodes[i].mode != TreeNode::Member) continue;
    if (next >= list.size())
      fail(ErrorCode::InvalidArgument, "membership_values has no set for node ", i);
    for (; next < list.size() && !std::isnan(members.real(next)); ++next)
      forest.addNumber(i, members.real(next));
    ++next;
  }
}

}  // namespace

Forest readTreesByPosition(const Attributes& attributes, int64_t targets) {
  const size_t branches = attributes.ints("nodes_featureids").size();
  const size_t leaves = attributes.ints("leaf_targetids").size();
  Forest forest;
  forest.nodes.resize(branches + leaves);

  const TreeColumn modes(attributes, "nodes_modes", branches);
  const TreeColumn splits(attributes, "nodes_splits", branches);
  for (size_t i = 0; i < branches; ++i) {
    forest.nodes[i].mode = static_cast<TreeNode::Mode>(modes.index(i, TreeNode::Leaf));
    if (forest.nodes[i].mode != TreeNode::Member) forest.addNumber(i, splits.real(i));
  }
  readFeatures(attributes, std::span(forest.nodes).first(branches));
  readMembers(attributes, forest);

  for (const bool passes : {true, false}) {
    const char* side = passes ? "nodes_true" : "nodes_false";
    const TreeColumn isLeaf(attributes, side, branches, "leafs");
    const TreeColumn children(attributes, side, branches, "nodeids");
    for (size_t i = 0; i < branches; ++i) {
      (passes ? forest.nodes[i].pass : forest.nodes[i].fail) = static_cast<uint32_t>(
          isLeaf.integer(i) != 0 ? branches + children.index(i, static_cast<int64_t>(leaves))
                                 : children.index(i, static_cast<int64_t>(branches)));
    }
  }

  const TreeColumn columns(attributes, "leaf_targetids", leaves);
  const TreeColumn weights(attributes, "leaf_weights", leaves);
  for (size_t i = 0; i < leaves; ++i)
    forest.addNumber(branches + i, weights.real(i), columns.index(i, targets));

  const size_t trees = attributes.ints("tree_roots").size();
  const TreeColumn roots(attributes, "tree_roots", trees);
  for (size_t i = 0; i < trees; ++i)
    forest.roots.push_back(roots.index(i, static_cast<int64_t>(branches)));
  return forest;
}

Forest readTreesById(const Attributes& attributes, const char* prefix, int64_t targets) {
  const std::vector<std::string>& modes = attributes.strings("nodes_modes");
  const auto perNode = [&](const char* name) -> const Ints& {
    expectLength(name, attributes.ints(name).size(), modes.size());
    return attributes.ints(name);
  };
  const Ints& trees = perNode("nodes_treeids");
  const Ints& passing = perNode("nodes_truenodeids");
  const Ints& failing = perNode("nodes_falsenodeids");
  const TreeColumn splits(attributes, "nodes_values", modes.size());
  NodeIds ids(trees, perNode("nodes_nodeids"));

  Forest forest;
  forest.nodes.resize(modes.size());
  for (uint32_t i = 0; i < modes.size(); ++i) {
    if (i == 0 || trees[i] != trees[i - 1]) forest.roots.push_back(i);
    TreeNode& node = forest.nodes[i];
    node.mode = modeNamed(modes[i]);
    if (node.mode == TreeNode::Leaf) continue;
    node.pass = ids.find(trees[i], passing[i]);
    node.fail = ids.find(trees[i], failing[i]);
    forest.addNumber(i, splits.real(i));
  }
  readFeatures(attributes, forest.nodes);

  const size_t count = attributes.ints(text(prefix, "_ids")).size();
  const TreeColumn columns(attributes, prefix, count, "_ids");
  const TreeColumn ownTrees(attributes, prefix, count, "_treeids");
  const TreeColumn ownNodes(attributes, prefix, count, "_nodeids");
  const TreeColumn weights(attributes, prefix, count, "_weights");
  for (size_t i = 0; i < count; ++i) {
    const uint32_t node = ids.find(ownTrees.integer(i), ownNodes.integer(i));
    // Old converters also give weights to branches, where they mean nothing.
    if (forest.nodes[node].mode == TreeNode::Leaf)
      forest.addNumber(node, weights.real(i), columns.index(i, targets));
  }
  return forest;
}

}  // namespace heddle::ops
