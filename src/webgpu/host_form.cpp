#include "webgpu/host_form.h"

#include "graph/expressions.h"
#include "ops/math/matmul.h"
#include "passes/fuse/elementwise_program.h"
#include "webgpu/device/device.h"
#include "webgpu/families.h"

namespace heddle::webgpu {

Graph hostForm(const OpRegistry& registry, const Node& node, std::span<const ValueInfo> operands,
               const Operands& bound) {
  Builder builder(registry);
  builder.setNodeName(node.name);
  InputTypeMaker inputType;
  Values values;
  for (const ValueInfo& operand : operands) {
    ValueType type = operand.type;
    if (operand.isConstant()) type.dtype = operand.constant.dtype();
    Value& value = values.emplace_back();
    if (type.dtype == DType::Undefined) continue;
    value = isOnHost(operand.constant) ? builder.constant(operand.constant)
                                       : builder.input("", inputType(type));
    if (type.dtype == DType::Float16) value = cast(value, DType::Float32);
  }

  Values results;
  if (!node.is(kFusedElementwise)) {
    Attributes attributes = node.attributes;
    attributes.erase("program").erase("constants");
    for (size_t i = 0; i < 2; ++i) {
      if (!attributes.has(ops::kFactorPermutations[i])) continue;
      values[i] = transpose(values[i], attributes.ints(ops::kFactorPermutations[i]));
      attributes.erase(ops::kFactorPermutations[i]);
    }
    const size_t position = firstTerm(node);
    const auto terms = position > 0 && position < values.size()
                           ? values.begin() + static_cast<ptrdiff_t>(position)
                           : values.end();
    // The backend's own operators are in no registry, so the node's record serves for those.
    OpDef op = *node.op;
    op.traits &= ~kOnDevice;
    const OpRef registered = registry.find(op.name);
    results = builder.add(registered ? registered : makeOp(op), Values(values.begin(), terms),
                          attributes, node.outputs.size());
    values.insert(values.erase(values.begin(), terms), results[0]);
  }
  if (ElementwiseProgram::isIn(node.attributes)) {
    results =
        builder.add(fusedElementwiseOp(), values, node.attributes.select({"program", "constants"}));
  }
  for (size_t i = 0; i < results.size(); ++i) results[i] = cast(results[i], bound.out(i).dtype());
  return builder.build(results);
}

}  // namespace heddle::webgpu
