#include "onnx/model.h"

#include "base/text.h"

namespace heddle::onnx {

const std::string& nameOf(const NodeProto& node) {
  if (!node.name.empty()) return node.name;
  return node.outputs.empty() || node.outputs.front().empty() ? node.op : node.outputs.front();
}

void appendText(std::string& out, const NodeProto& node) {
  if (node.name.empty() && !node.outputs.empty()) {
    out += text("the ", node.op, " node that computes \"", node.outputs.front(), "\"");
  } else {
    out += text(node.op, " node \"", node.name, "\"");
  }
}

const FunctionProto* Model::functionFor(const NodeProto& node, const OpRegistry& customOps) const {
  const auto found = functions.find({node.op, node.overload});
  return found == functions.end() || customOps.find(node.op) ? nullptr : &found->second;
}

}  // namespace heddle::onnx
