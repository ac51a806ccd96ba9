#include "cpu/ml/pack_forest.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "ops/ml/forest.h"

namespace heddle::cpu {
namespace {

using ops::TreeNode;
using ops::TreeNumber;

/// A single row takes kWalks chains at a time, so their number is best a multiple of that. In very
/// short chains, the walks of a block of rows would not even out.
size_t chainLengthFor(size_t trees) {
  constexpr size_t kFewest = 4;
  const size_t rounds = (std::max<size_t>(trees, 1) - 1) / (kWalks * kMostTreesInChain) + 1;
  return std::clamp<size_t>((trees + rounds * kWalks - 1) / (rounds * kWalks), kFewest,
                            kMostTreesInChain);
}

template <class Real>
class ForestPacker {
 public:
  ForestPacker(const Attributes& attributes, ForestTables<Real>& tables)
      : nodes_(ops::arrayIn<TreeNode>(attributes.tensor("nodes"))),
        numbers_(ops::arrayIn<TreeNumber>(attributes.tensor("numbers"))),
        order_(ops::arrayIn<uint32_t>(attributes.tensor("order"))),
        bounds_(ops::arrayIn<uint32_t>(attributes.tensor("bounds"))),
        tables_(tables),
        parts_(nodes_.size()) {}

  /// From the last tree to the first, since a leaf repeats the root that follows it.
  void pack() {
    const size_t trees = tables_.forest.trees = tables_.smallTrees.size();
    const size_t chainLength = tables_.forest.treesInChain = chainLengthFor(trees);
    tables_.starts.resize(tables_.forest.chains() + kWalks);
    const Part end{{kHighest, lineOf(kUnreadLine), 0, lineOf(kUnreadLine)}};
    place(end);
    Part root = end;
    for (size_t tree = trees; tree-- > 0;) {
      const auto slot = static_cast<uint32_t>(tree % chainLength);
      for (size_t i = bounds_[tree]; i < bounds_[tree + 1]; ++i) {
        const TreeNode& node = nodes_[order_[i]];
        parts_[order_[i]] =
            node.mode == TreeNode::Leaf ? leaf(node, slot, root.step) : branch(node);
      }
      root = parts_[order_[bounds_[tree + 1] - 1]];
      // A step cannot be the leaf of two trees, so a tree that is only a leaf gets a branch.
      if (root.step.noteLine != end.step.noteLine)
        root = split(kHighest, end.step.keyLine, root, root);
      SmallTree<Real>& small = tables_.smallTrees[tree];
      if (uint32_t leaves = 0; !listTests(root.step, small, leaves)) small.testCount = 0;
      if (slot == 0) tables_.starts[tree / chainLength] = place(std::exchange(root, end));
    }
    // Only now is it known where the weights that follow a leaf's first will start.
    const auto steps = static_cast<uint32_t>(tables_.steps.size());
    for (const Weight& weight : further_) tables_.weights.push_back(weight);
    for (Weight& weight : tables_.weights) weight.next += weight.next != 0 ? steps - 1 : 0;
  }

 private:
  using Key = OrderKey<Real>;
  using Step = ForestStep<Real>;
  using Weight = ForestWeight<Real>;
  static constexpr Key kHighest = std::numeric_limits<Key>::max();

  /// A step that has no place yet. Each branch that leads to it places a copy.
  struct Part {
    Step step;
    Weight weight{};
  };

  static uint32_t lineOf(size_t index) { return static_cast<uint32_t>(index * kLineBytes<Real>); }

  uint32_t place(const Part& part) {
    const size_t position = tables_.steps.size() * sizeof(Step);
    if (position >= size_t{1} << 30) fail(ErrorCode::LimitExceeded, "the trees are too large");
    tables_.steps.push_back(part.step);
    tables_.weights.push_back(part.weight);
    return static_cast<uint32_t>(position);
  }

  Part split(Key threshold, uint32_t keyLine, const Part& low, const Part& high) {
    const uint32_t next = place(low);
    place(high);
    return {{threshold, keyLine, next, lineOf(kUnreadLine)}};
  }

  Part leaf(const TreeNode& node, uint32_t slot, const Step& following) {
    const PackedForest<Real>& forest = tables_.forest;
    const auto dropped = static_cast<uint32_t>(forest.targets);
    Part part{following, {0, dropped, 0}};
    part.step.noteLine = lineOf(slot);
    for (uint32_t at = node.numbers; at != 0; at = numbers_[at].next) {
      const Real value = static_cast<Real>(numbers_[at].value) + 0;
      // Most weights of a forest's classes are zeros.
      if (value == 0 && forest.join == ForestJoin::Sum && forest.unscored == 0) continue;
      uint32_t next = 0;
      if (part.weight.target != dropped) {
        further_.push_back(part.weight);
        next = static_cast<uint32_t>(further_.size());
      }
      part.weight = {value, numbers_[at].target, next};
    }
    return part;
  }

  /// Adds a branch, and all below it, to a tree that has `leaves` so far. False if they do not fit.
  bool listTests(const Step& branch, SmallTree<Real>& tree, uint32_t& leaves) const {
    if (tree.testCount == tree.tests.size()) return false;
    auto& test = tree.tests[tree.testCount++];
    const auto listSide = [&](uint32_t position) {
      const Step& step = tables_.steps[position / sizeof(Step)];
      if (step.noteLine == lineOf(kUnreadLine)) return listTests(step, tree, leaves);
      tree.leaves[leaves++] = position;
      return true;
    };
    const uint32_t first = leaves;
    if (!listSide(branch.next)) return false;
    test = {branch.threshold, branch.keyLine, (1U << leaves) - (1U << first)};
    return listSide(branch.next + sizeof(Step));
  }

  /// Fills `cuts_` with the keys, in order, after which the outcome of a node's test changes.
  void findCuts(const TreeNode& node) {
    keys_.clear();
    for (uint32_t at = node.numbers; at != 0; at = numbers_[at].next) {
      const auto value = static_cast<Real>(numbers_[at].value);
      if (!std::isnan(value)) keys_.push_back(orderKey(value));
    }
    std::ranges::sort(keys_);
    cuts_.clear();
    for (const int64_t key : keys_) {
      if (!cuts_.empty() && cuts_.back() == key) continue;
      if (node.mode != TreeNode::AtMost && node.mode != TreeNode::Above) cuts_.push_back(key - 1);
      if (node.mode != TreeNode::Below && node.mode != TreeNode::AtLeast) cuts_.push_back(key);
    }
  }

  Part branch(const TreeNode& node) {
    findCuts(node);
    const bool isLowTest = node.mode == TreeNode::AtMost || node.mode == TreeNode::Below;
    const bool lowPasses = node.mode == TreeNode::Unequal || (isLowTest && !cuts_.empty());
    const bool missingIsHigh = (node.missingPasses != 0) != lowPasses;
    // Only NaN has a key above this cut.
    if (cuts_.empty() || (missingIsHigh && cuts_.size() % 2 == 0)) cuts_.push_back(kHighest - 1);

    const auto [column, isNew] =
        columns_.try_emplace(2 * node.feature + missingIsHigh, tables_.columns.size());
    if (isNew) tables_.columns.push_back({node.feature, missingIsHigh});
    const Part& pass = parts_[node.pass];
    const Part& failure = parts_[node.fail];
    return search(cuts_, lineOf(kFirstColumnLine + column->second), lowPasses ? pass : failure,
                  lowPasses ? failure : pass);
  }

  /// A binary search that ends in `even` for a key above an even number of cuts, and else in `odd`.
  Part search(std::span<const int64_t> cuts, uint32_t keyLine, const Part& even, const Part& odd) {
    if (cuts.empty()) return even;
    const size_t middle = cuts.size() / 2;
    const Part low = search(cuts.first(middle), keyLine, even, odd);
    const Part high = middle % 2 == 0 ? search(cuts.subspan(middle + 1), keyLine, odd, even)
                                      : search(cuts.subspan(middle + 1), keyLine, even, odd);
    return split(static_cast<Key>(cuts[middle]), keyLine, low, high);
  }

  std::span<const TreeNode> nodes_;
  std::span<const TreeNumber> numbers_;
  std::span<const uint32_t> order_;
  std::span<const uint32_t> bounds_;
  ForestTables<Real>& tables_;
  /// By node.
  std::vector<Part> parts_;
  /// The weights that are not the first of their leaves. A `next` counts them from 1.
  std::vector<Weight> further_;
  /// By twice the feature, plus 1 if NaN is high.
  std::map<size_t, size_t> columns_;
  Ints keys_;
  Ints cuts_;
};

}  // namespace

template <class Real>
ForestTables<Real>::ForestTables(const Attributes& attributes)
    : smallTrees(ops::arrayIn<uint32_t>(attributes.tensor("bounds")).size() - 1) {
  const auto aggregate = static_cast<ops::Aggregate>(attributes.integer("aggregate"));
  forest.join = aggregate == ops::Aggregate::Min   ? ForestJoin::Min
                : aggregate == ops::Aggregate::Max ? ForestJoin::Max
                                                   : ForestJoin::Sum;
  forest.targets = static_cast<size_t>(attributes.integer("targets"));
  forest.unscored = static_cast<Real>(attributes.real("unscored"));
  ForestPacker<Real>(attributes, *this).pack();
  forest.steps = steps.data();
  forest.weights = weights.data();
  forest.starts = starts.data();
  forest.smallTrees = smallTrees.data();
  forest.columns = columns.data();
  forest.columnCount = columns.size();
}

template struct ForestTables<float>;
template struct ForestTables<double>;

}  // namespace heddle::cpu
