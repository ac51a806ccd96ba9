#include "passes/recognize/sizes.h"

#include <algorithm>

#include "graph/expressions.h"

namespace heddle::spellings {

bool stretchesAsNamed(const Dim& own, const Dim& wanted) {
  return broadcastDim(own, wanted).asNamed() == wanted.asNamed() && (wanted != 1 || own == 1);
}

Value sizeFromSource(Value value, int64_t axis) {
  Builder& builder = value.builder();
  if (value.dim(axis).isConstant()) return builder.ints({value.dim(axis).value()});
  for (const ValueId input : builder.graph().inputs()) {
    const std::span shape = builder.graph().value(input).type.dims();
    const auto same = std::ranges::find(shape, value.dim(axis));
    if (same != shape.end()) return dimOf(Value(builder, input), same - shape.begin());
  }
  return dimOf(value, axis);
}

}  // namespace heddle::spellings
