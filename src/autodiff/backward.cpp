#include "autodiff/backward.h"

#include "autodiff/shapes.h"
#include "autodiff/sweep.h"

namespace heddle {

bool Backward::hasGradient(size_t result) const {
  return result < outputCount() && ports_.gradients[result];
}

Value Backward::gradient(size_t result) const {
  return hasGradient(result) ? ports_.gradients[result]
                             : autodiff::filledLike(ports_.results[result], 0);
}

Values Backward::through(Values standIns) {
  standIns_ = std::move(standIns);
  return {};
}

Values Backward::throughExpansion() {
  // The parts keep the node's name, so that an error in one of them points to what was written.
  builder.setNodeName(node.name);
  const auto& nodes = builder.graph().nodes();
  const size_t first = nodes.size();
  Values expanded = builder.addExpansion(node, inputs());
  for (size_t part = first; part < nodes.size(); ++part) {
    if (autodiff::isImpure(nodes[part], false)) {
      fail(ErrorCode::Unsupported,
           "it draws random numbers within itself, where a gradient cannot find them");
    }
  }
  return through(std::move(expanded));
}

}  // namespace heddle
