#include "generate/last_position.h"

#include <algorithm>

#include "graph/expressions.h"

namespace heddle::generate {
namespace {

/// More nodes than any head has behind its product. It also bounds the recursion.
constexpr int kMaxTailNodes = 32;

/// Whether the value is known to be [1, ..., 1, rows, columns], with a free number of rows.
bool hasFreeRows(Value value) {
  const std::span<const Dim> dims = value ? value.type().dims() : std::span<const Dim>();
  return dims.size() >= 2 && !dims[dims.size() - 2].isConstant() && dims.back().isConstant() &&
         product(dims.first(dims.size() - 2)) == 1;
}

/// Whether each row of the first operand gives the same row of the result.
bool isProduct(const Node& node) {
  if (node.is("Gemm")) return !node.attributes.flag("transA");
  return node.is("MatMul") || node.is("MatMulInteger") || node.is("com.microsoft.MatMulNBits") ||
         node.is("com.microsoft.DynamicQuantizeMatMul") ||
         node.is("com.microsoft.MatMulIntegerToFloat");
}

Value pickLastRow(Value value) { return gather(value, value.builder().ints({-1}), -2); }

Value lastRowOf(Value value, int& budget) {
  const Node* node = value.producer();
  if (node == nullptr || node->outputs.size() != 1 || --budget < 0) return pickLastRow(value);

  Builder& builder = value.builder();
  if (node->op->has(kView) && hasFreeRows(value.operand()) &&
      value.operand().dim(-1) == value.dim(-1)) {
    Ints shape(value.rank(), 1);
    shape.back() = value.dim(-1).value();
    return reshape(lastRowOf(value.operand(), budget), {builder.ints(shape)});
  }

  const bool multiplies = isProduct(*node) && hasFreeRows(value.operand());
  if (!multiplies && !node->op->has(kElementwise) && !node->is("Cast")) return pickLastRow(value);
  Values operands;
  for (const ValueId id : node->inputs) {
    const Value operand = id != kNoValue ? Value(builder, id) : Value();
    if (hasFreeRows(operand) && (!multiplies || operands.empty())) {
      operands.push_back(multiplies ? pickLastRow(operand) : lastRowOf(operand, budget));
    } else if (!operand || operand.type().fixedShape()) {
      operands.push_back(operand);
    } else {
      return pickLastRow(value);
    }
  }
  return builder.addCopy(*node, operands).front();
}

}  // namespace

Value atLastPosition(Value logits) {
  int budget = kMaxTailNodes;
  return hasFreeRows(logits) ? lastRowOf(logits, budget) : logits;
}

}  // namespace heddle::generate
