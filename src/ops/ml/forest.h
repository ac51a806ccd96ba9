// Decision trees in one form, which the three tree operators are read into and a kernel is made of.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/builder.h"

namespace heddle::ops {

struct TreeNode {
  /// A branch's test of a feature, numbered as in TreeEnsemble's nodes_modes.
  enum Mode : uint16_t { AtMost, Below, AtLeast, Above, Equal, Unequal, Member, Leaf };

  Mode mode = Leaf;
  /// Whether NaN passes the test.
  uint16_t missingPasses = 0;
  uint32_t feature = 0;
  /// The nodes that follow if the test passes, and if it fails.
  uint32_t pass = 0;
  uint32_t fail = 0;
  /// The first of its numbers: a branch's threshold or members, or a leaf's weights. 0 for none.
  uint32_t numbers = 0;
};

/// An item of a node's linked list of numbers.
struct TreeNumber {
  double value = 0;
  /// For a weight, the column of the result that it goes to.
  uint32_t target = 0;
  /// 0 at the end.
  uint32_t next = 0;
};

/// How the weights that a row reaches are joined, numbered as in TreeEnsemble's aggregate_function.
enum class Aggregate : uint8_t { Average, Sum, Min, Max };

struct Forest {
  /// Puts a number at the front of a node's list.
  void addNumber(size_t node, double value, uint32_t target = 0);

  std::vector<TreeNode> nodes;
  /// The first is in no list.
  std::vector<TreeNumber> numbers{{}};
  std::vector<uint32_t> roots;
};

/// The scores [rows, targets] of float32 or float64 rows. A target that no weight reaches gets
/// `unscored`. Indices must be in range already; a cycle is an error.
///
/// The primitive is heddle.Forest. Besides the settings, its attributes hold these arrays, to be
/// read with arrayIn(): `nodes` and `numbers`; `order`, the nodes of one tree after another, each
/// after those that it leads to; and `bounds`, where each tree starts in that, and the last ends.
Value forestScores(Value x, Forest forest, int64_t targets, Aggregate aggregate,
                   double unscored = 0);

template <class T>
std::span<const T> arrayIn(const Tensor& bytes) {
  return {bytes.data<T>(), bytes.bytes() / sizeof(T)};
}

}  // namespace heddle::ops
