// Turns the trees of a heddle.Forest node into the tables that cpu/micro/forest.h walks.
#pragma once

#include <vector>

#include "cpu/micro/forest.h"
#include "graph/attributes.h"

namespace heddle::cpu {

/// Owns what `forest` points to.
template <class Real>
struct ForestTables {
  explicit ForestTables(const Attributes& attributes);
  ForestTables(const ForestTables&) = delete;
  ForestTables& operator=(const ForestTables&) = delete;

  std::vector<ForestStep<Real>> steps;
  std::vector<ForestWeight<Real>> weights;
  std::vector<uint32_t> starts;
  std::vector<SmallTree<Real>> smallTrees;
  std::vector<ForestColumn> columns;
  PackedForest<Real> forest{};
};

}  // namespace heddle::cpu
