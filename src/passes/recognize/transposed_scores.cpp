// tf2onnx multiplies keys by queries, takes the softmax down the columns, and transposes that.
#include "graph/expressions.h"
#include "passes/layout/permutation.h"
#include "passes/recognize/spellings.h"

namespace heddle::spellings {

pattern::Rule transposedScores() {
  using namespace pattern;
  const Pattern key = any();
  const Pattern query = any();
  const Pattern mask = any();
  const Pattern scores = op("MatMul", {key, query});
  const Pattern columns = op("Softmax", {anyOf({scores + mask, scores})});
  const Pattern rows = op("Transpose", {columns});

  const auto replace = [=](Match& m) -> Outcome {
    const Ints swap{0, 1, 3, 2};
    const int64_t axis = m.node(columns).attributes.integer("axis");
    if (m.dims(key).size() != 4 || m.dims(query).size() != 4 || (axis != 2 && axis != -2) ||
        permutationOf(m.node(rows), m.dims(rows).size()) != swap) {
      return {};
    }
    if (m.has(mask) && m.dims(mask).size() != 4) return decline("the mask does not have rank 4");
    Value result = matmul(transposeOnce(m[query], swap), transposeOnce(m[key], swap));
    if (m.has(mask)) result = result + transposeOnce(m[mask], swap);
    return emit("Softmax", {result});
  };
  return {"TransposedScores", rows, replace};
}

}  // namespace heddle::spellings
