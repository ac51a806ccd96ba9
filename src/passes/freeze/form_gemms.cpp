#include <algorithm>

#include "graph/expressions.h"
#include "passes/core/pattern.h"
#include "passes/layout/permutation.h"
#include "passes/passes.h"

namespace heddle {
namespace {

using namespace pattern;

Rule gemm() {
  const Pattern a = any();
  const Pattern b = any();
  const Pattern c = any();
  const Pattern transposedB = op("Transpose", {b});
  const Pattern product = op("MatMul", {a, anyOf({transposedB, b})});
  return {"Gemm", product + c, [=](Match& m) -> Outcome {
            const auto isMatrix = [&](const Pattern& part) { return m[part].rank() == 2; };
            const auto fits = [](const Dim& bias, const Dim& result) {
              return bias == 1 || bias == result;
            };
            if (!isMatrix(a) || !isMatrix(b) || !isFloat(m[a].dtype()) || m[c].rank() > 2 ||
                !std::ranges::equal(m[c].shape(), std::span(m[product].shape()).last(m[c].rank()),
                                    fits)) {
              return {};
            }
            const bool transposed =
                m.has(transposedB) && permutationOf(m.node(transposedB), 2) == Ints{1, 0};
            return emit("Gemm", {m[a], m[b], m[c]}, {{"transB", transposed}});
          }};
}

}  // namespace

Graph formGemms(Graph graph) { return applyRules(std::move(graph), {gemm()}, nullptr); }

}  // namespace heddle
