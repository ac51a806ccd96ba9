#include "ops/nn/only_in_training.h"

namespace heddle::ops {

Value onlyInTraining(Value gradient) {
  static const OpRef kMark =
      makeOp({.name = std::string(kOnlyInTraining),
              .signature = "input:any -> output:any",
              .traits = kMovesData | kAnyRank,
              .expand = [](Expansion& call) -> Values { return {call[0]}; }});
  return gradient.builder().add(kMark, {gradient}, {})[0];
}

}  // namespace heddle::ops
