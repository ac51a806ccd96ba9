// A view turns runs of adjacent axes into other runs of the same size. Any order of those runs can
// be viewed alike, so they stay in the order in which they lie in memory, and are transposed last.
#include "passes/layout/sink_past_views.h"

#include <algorithm>

#include "graph/expressions.h"
#include "passes/layout/permutation.h"
#include "passes/layout/rearrangement.h"

namespace heddle {
namespace {

/// Axes before the view, and the axes that they become. One of the two may be empty.
struct Run {
  Ints before;
  Ints after;
};

/// The shortest runs whose sizes are known to be equal; none if that cannot be told.
std::vector<Run> runsOf(const Dims& before, const Dims& after) {
  std::vector<Run> runs;
  size_t i = 0;
  size_t j = 0;
  while (i < before.size() || j < after.size()) {
    Run& run = runs.emplace_back();
    Dim left = 1;
    Dim right = 1;
    do {
      // Start with a size of one, if there is any. Then add to the side that is the smaller.
      const bool starts = run.before.empty() && run.after.empty();
      const bool takesBefore =
          j == after.size() ||
          (i < before.size() && (starts ? after[j] != 1 || before[i] == 1
                                        : std::pair(left.complexity(), left.lowerBound()) <
                                              std::pair(right.complexity(), right.lowerBound())));
      if (takesBefore && i == before.size()) return {};
      if (takesBefore) {
        left = left * before[i];
        run.before.push_back(static_cast<int64_t>(i++));
        if (!starts || left != 1 || j == after.size() || after[j] != 1) continue;
      }
      right = right * after[j];
      run.after.push_back(static_cast<int64_t>(j++));
    } while (left != right);
  }
  return runs;
}

}  // namespace

Value viewBeforeTransposing(Value transposed, const Dims& shape) {
  if (std::ranges::count(shape, Dim(0)) > 0) return {};
  const Ints permutation = permutationOf(*transposed.producer(), transposed.rank());
  const std::vector<Run> runs = runsOf(transposed.shape(), shape);
  if (runs.empty()) return {};

  // A run lies where its outermost axis does. A new axis of one stays behind the run before it.
  Ints places;
  for (const Run& run : runs) {
    int64_t place = run.before.empty() ? (places.empty() ? 0 : places.back()) : int64_t{kMaxRank};
    for (const int64_t axis : run.before) place = std::min(place, permutation[axis]);
    places.push_back(place);
  }
  Ints inner;
  Ints outer;
  for (int64_t place = 0; place < int64_t{kMaxRank}; ++place) {
    for (size_t i = 0; i < runs.size(); ++i) {
      if (places[i] != place) continue;
      for (const int64_t axis : runs[i].before) inner.push_back(axis);
      for (const int64_t axis : runs[i].after) outer.push_back(axis);
    }
  }
  if (std::ranges::is_sorted(inner)) return {};

  Dims viewed;
  for (const int64_t axis : outer) viewed.push_back(shape[axis]);
  const Value view = viewAs(transposeOnce(transposed, inner), viewed);
  return view ? transpose(view, inversePermutation(outer)) : Value();
}

}  // namespace heddle
