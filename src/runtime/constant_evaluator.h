// Computes constants for folding, within limits on memory and work. What lies past them is left to
// the run, which can be aborted. Work is counted and not timed, so the same nodes always fold.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/plan.h"

namespace heddle {

class ConstantEvaluator {
 public:
  /// Serves one compilation of `graph`. The limits grow with the graph's weights.
  ConstantEvaluator(const Graph& graph, std::shared_ptr<const Backend> host);

  /// An Evaluator. It also gives nothing for a graph that fails, since no run may reach that node.
  std::vector<Datum> operator()(Graph constant);

 private:
  struct Result {
    std::weak_ptr<Storage> storage;
    size_t bytes;
  };

  std::vector<Datum> evaluate(Graph constant);
  bool admits(const Plan& plan);
  bool hasRoomFor(uint64_t bytes);
  void charge(uint64_t work);

  std::shared_ptr<const Backend> host_;
  uint64_t workLeft_;
  uint64_t mostBytes_;
  /// The results that were alive when last looked at, and their bytes.
  std::vector<Result> results_;
  uint64_t bytes_ = 0;
};

}  // namespace heddle
