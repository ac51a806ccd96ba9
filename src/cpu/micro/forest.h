// Walks decision trees without a branch that depends on data, which a processor would mispredict
// half of the time. Eight independent walks advance together, so that their loads overlap.
//
// Trees differ in depth, and so do the paths in one. To keep a short walk from waiting for a long
// one, trees are joined into chains: a leaf's step notes that it was reached, and makes the test of
// the next tree's root. Over a chain, the lengths of the walks even out.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace heddle::cpu {

inline constexpr uint32_t kWalks = 8;
inline constexpr uint32_t kMostTreesInChain = 16;

/// Numbers are compared as integers of the same order, among which NaN can have either end.
template <class Real>
using OrderKey = std::conditional_t<sizeof(Real) == 4, int32_t, int64_t>;

/// `x` is not NaN. Both zeros have one key.
template <class Real>
[[gnu::always_inline]] inline OrderKey<Real> orderKey(Real x) {
  using Key = OrderKey<Real>;
  const Key bits = std::bit_cast<Key>(x);
  return bits < 0 ? std::numeric_limits<Key>::min() - bits : bits;
}

/// The walks' working memory is a list of lines, each with a key for each walk: one line for each
/// tree of a chain, then one that is never read, and then one for each ForestColumn.
inline constexpr uint32_t kUnreadLine = kMostTreesInChain;
inline constexpr uint32_t kFirstColumnLine = kUnreadLine + 1;
template <class Real>
inline constexpr uint32_t kLineBytes = kWalks * sizeof(Real);

struct ForestColumn {
  uint32_t feature;
  /// Whether NaN gets the highest key, rather than the lowest.
  bool missingIsHigh;
};

/// Positions of steps and of lines are in bytes. The step at 0 ends a chain, and leads to itself.
template <class Real>
struct ForestStep {
  /// The walk goes to `next` if its key is at most this, and else to the step after that one.
  OrderKey<Real> threshold;
  uint32_t keyLine;
  uint32_t next;
  /// Where the step notes its own position: for a leaf, in the line of its tree.
  uint32_t noteLine;
};

/// An item of a leaf's linked list of weights. The first has the index of the leaf's step.
template <class Real>
struct ForestWeight {
  Real value;
  uint32_t target;
  /// 0 at the end.
  uint32_t next;
};

/// For a block of rows, making all tests of a small tree in vectors is quicker than walking it, as
/// in QuickScorer (Lucchese et al., 2015). The leaves are numbered from low keys to high. A key
/// above a threshold rules out the leaves on that test's low side, and the first that is left is
/// the one that a walk would reach.
template <class Real>
struct SmallTree {
  static constexpr uint32_t kMostLeaves = 32;

  struct Test {
    OrderKey<Real> threshold;
    uint32_t keyLine;
    /// A bit for each leaf.
    uint32_t lowLeaves;
  };

  /// 0 if the tree is not small.
  uint32_t testCount;
  std::array<Test, kMostLeaves - 1> tests;
  /// The positions of their steps.
  std::array<uint32_t, kMostLeaves> leaves;
};

enum class ForestJoin : uint8_t { Sum, Min, Max };

template <class Real>
struct PackedForest {
  const ForestStep<Real>* steps;
  const ForestWeight<Real>* weights;
  /// The first step of each chain, and then kWalks zeros.
  const uint32_t* starts;
  /// One for each tree.
  const SmallTree<Real>* smallTrees;
  const ForestColumn* columns;
  size_t columnCount;
  size_t trees;
  /// The last chain may have fewer.
  size_t treesInChain;
  size_t targets;
  ForestJoin join;
  /// The score of a target that no weight reaches.
  Real unscored;

  size_t chains() const { return (trees + treesInChain - 1) / treesInChain; }

  /// The scratch for each block of up to kWalks rows: its lines, and its scores with a further
  /// target, which takes the weight of a leaf that has none.
  uint64_t blockBytes() const {
    return (uint64_t{kFirstColumnLine} + columnCount + targets + 1) * kLineBytes<Real>;
  }
};

/// Gives each of `rows` rows of `x` its scores. A row's weights are joined in the trees' order.
template <class Real>
void scoreRows(const PackedForest<Real>& forest, const Real* x, size_t features, size_t rows,
               Real* scores, std::byte* scratch);

}  // namespace heddle::cpu
