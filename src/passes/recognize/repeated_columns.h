// Proves that a value holds each of its columns twice, as the tables of a rotary embedding do.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace heddle::spellings {

/// It answers for one graph, and reads each constant once however many layers share it.
class RepeatedColumns {
 public:
  /// Whether the rows of `table` are known to consist of runs of `run` elements, each followed by a
  /// copy of itself. Their length must be a multiple of twice that.
  bool prove(const Graph& graph, ValueId table, int64_t run);

 private:
  bool holdsInConstant(const Graph& graph, ValueId id, int64_t run);

  struct Proved {
    bool operator==(const Proved&) const = default;
    ValueId constant;
    int64_t run;
  };
  std::vector<Proved> proved_;
};

}  // namespace heddle::spellings
