// Det.
#include "graph/op_call.h"
#include "ops/families.h"

namespace heddle::ops {

void addDeterminantOps(OpRegistry& registry) {
  registry.add({.name = "Det",
                .signature = "X:F -> Y:F",
                .traits = kUnboundedWork,
                .shape = [](ShapeCall& call) {
                  call.expectRank(0, 2, kMaxRank);
                  call.expectEqual(call.dim(0, -2), call.dim(0, -1),
                                   "the numbers of rows and columns");
                  call.setShape({call.shape().begin(), call.shape().end() - 2});
                }});
}

}  // namespace heddle::ops
