#include "onnx/control_flow.h"

#include "ops/control/control_flow.h"

namespace heddle::onnx {
namespace {

const BodyFunction& bodyNamed(const Bodies& bodies, std::string_view name) {
  const auto found = bodies.find(name);
  if (found == bodies.end()) fail(ErrorCode::InvalidModel, "the attribute ", name, " is missing");
  return found->second;
}

Values operandsFrom(Call& call, size_t first) {
  Values operands;
  for (size_t i = first; i < call.inputs.size(); ++i) operands.push_back(call.operand(i));
  return operands;
}

/// `operands` are the initial values and then the sequences.
Values scan(const Values& operands, const BodyFunction& body, const Attributes& attributes) {
  const int64_t count = attributes.integer("num_scan_inputs");
  if (count < 1 || count > std::ssize(operands)) {
    fail(ErrorCode::InvalidModel, "num_scan_inputs cannot be ", count);
  }
  const auto split = operands.end() - static_cast<ptrdiff_t>(count);
  return ops::makeScan({operands.begin(), split}, {split, operands.end()}, body, attributes);
}

/// At opset 8, every operand and result has a batch axis first.
Values scanEachOfBatch(Call& call, const BodyFunction& body) {
  if (!call.inputs.empty() && call.inputs.front()) {
    fail(ErrorCode::Unsupported, "sequence_lens is not supported");
  }
  if (call.attributes.has("directions")) {
    call.attributes.set("scan_input_directions", call.attributes.ints("directions"));
    call.attributes.erase("directions");
  }
  return ops::makeScan({}, operandsFrom(call, 1),
                       [&](const Values& items) { return scan(items, body, call.attributes); });
}

}  // namespace

Values addControlFlow(Call call, const Bodies& bodies, int64_t opset) {
  if (call.op == "If") {
    return ops::makeIf(
        call.operand(0), [&] { return bodyNamed(bodies, "then_branch")({}); },
        [&] { return bodyNamed(bodies, "else_branch")({}); });
  }
  if (call.op == "Loop") {
    call.inputs.resize(std::max<size_t>(call.inputs.size(), 2));
    return ops::makeLoop(call.builder, call.inputs[0], call.inputs[1], operandsFrom(call, 2),
                         bodyNamed(bodies, "body"));
  }
  if (call.op == "Scan") {
    const BodyFunction& body = bodyNamed(bodies, "body");
    return opset < 9 ? scanEachOfBatch(call, body)
                     : scan(operandsFrom(call, 0), body, call.attributes);
  }
  if (call.op == "SequenceMap")
    return ops::makeSequenceMap(operandsFrom(call, 0), bodyNamed(bodies, "body"));
  fail(ErrorCode::InvalidModel, "it takes no graph as its attribute ", bodies.begin()->first);
}

}  // namespace heddle::onnx
