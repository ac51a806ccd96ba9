// What a Slice or a Split takes from the last axis of its operand.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace heddle {

/// Every `step`th column of `whole` from `first` on, with all of its other axes.
struct ColumnRange {
  ValueId whole;
  int64_t first;
  int64_t step;
};

/// Nothing unless `part` is such a range, with a positive step, of a constant number of columns.
std::optional<ColumnRange> columnsOf(const Graph& graph, ValueId part);

/// If a value of rank 3 is adjacent columns of its producer's first operand, where they start.
std::optional<int64_t> firstColumnOf(const Graph& graph, ValueId part);

}  // namespace heddle
