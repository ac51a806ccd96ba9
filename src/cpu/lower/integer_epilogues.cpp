// Moves the nodes that follow an integer product into its IntegerEpilogue, and joins look-ups
// that follow each other.
#include <algorithm>

#include "cpu/lower/byte_steps.h"
#include "cpu/lower/quantized.h"
#include "cpu/quantized/integer_epilogue.h"
#include "passes/core/rewriter.h"
#include "passes/layout/permutation.h"

namespace heddle::cpu {
namespace {

/// Whether an operand has one element for all columns or one for each, and stretches no axis.
bool variesOnlyByColumn(Value operand, Value result, Value weights) {
  if (operand.rank() > result.rank()) return false;
  if (product(operand.shape()) == 1) return true;
  return weights.rank() >= 2 && operand.dim(-1) == result.dim(-1) &&
         std::all_of(operand.shape().begin(), operand.shape().end() - 1,
                     [](const Dim& dim) { return dim == 1; });
}

/// The node as a part of the integer product that gives `old`; omitted if it is not. `other` is the
/// second term or factor of an Add or a Mul.
Value absorb(Rewriter& rewriter, const Node& node, ValueId old, ValueId other = kNoValue) {
  if (rewriter.uses().onlyReader(old) == kNoNode) return {};
  if (rewriter.source().producer(old) == nullptr) return {};
  Builder& builder = rewriter.builder();
  const Value result = rewriter[old];
  const Node* product = result.producer();
  if (node.is(kLookUpBytes) && result.producer(kLookUpBytes) != nullptr) {
    return lookUpBytes(result.operand(), joinTables(result.operand(1), rewriter[node.input(1)]));
  }
  if (product == nullptr || !isIntegerProduct(*product)) return {};

  using Operand = IntegerEpilogue::Operand;
  Values operands(Operand::kTerms);
  for (size_t i = 0; i < operands.size(); ++i) operands[i] = result.operand(i);
  const DType from = result.dtype();
  const DType to = rewriter.source().value(node.output()).type.dtype;
  if (node.is(kQuantizeBytes)) {
    operands[Operand::kResultScale] = rewriter[node.input(1)];
    operands[Operand::kResultZero] = rewriter[node.input(2)];
  } else if (node.is(kLookUpBytes)) {
    if (from != to) return {};
    Value& table = operands[Operand::kTable];
    table = table ? joinTables(table, rewriter[node.input(1)]) : rewriter[node.input(1)];
  } else if (node.is("Cast")) {
    if (from != DType::Int32 || to != DType::Float32) return {};
  } else {
    const bool adds = node.is("Add");
    const bool finished = operands[Epilogue::kBias] || operands[Epilogue::kResidual] ||
                          Epilogue::activates(product->attributes);
    Value& operand = operands[adds ? Operand::kOffset : Operand::kScale];
    if (from != (adds ? DType::Int32 : DType::Float32) || finished || operand) return {};
    operand = rewriter[other];
    if (operand == result || !variesOnlyByColumn(operand, result, operands[1])) return {};
  }
  builder.setNodeName(product->name);
  return builder.add(product->op, operands, Attributes(product->attributes).set("to", to))[0];
}

Values fuseIntegerProduct(Rewriter& rewriter, const Node& node) {
  const Node* transposition = producerOf(rewriter.source(), node.input(0), "Transpose");
  if (node.is(kChooseQuantization)) {
    // A Transpose does not change the range of the elements, so the node can read what it reads.
    if (transposition == nullptr) return {};
    return rewriter.copy(node, {rewriter[transposition->input(0)]});
  }
  // The Transpose after a network's last convolution has stayed before its activation.
  if (node.is(kLookUpBytes) && transposition != nullptr &&
      rewriter.uses().onlyReader(node.input(0)) != kNoNode) {
    const Value fused = absorb(rewriter, node, transposition->input(0));
    return fused ? Values{transposeLike(fused, *transposition)} : Values();
  }
  const bool binary = node.is("Add") || node.is("Mul");
  if (!binary && !node.is("Cast") && !node.is(kQuantizeBytes) && !node.is(kLookUpBytes)) return {};
  Value fused = absorb(rewriter, node, node.input(0), node.input(1));
  if (!fused && binary) fused = absorb(rewriter, node, node.input(1), node.input(0));
  return fused ? Values{fused} : Values();
}

}  // namespace

Graph fuseIntoIntegerProducts(Graph graph) {
  const auto absorbs = [](const Node& node) {
    return isIntegerProduct(node) || node.is(kLookUpBytes);
  };
  if (std::ranges::none_of(graph.nodes(), absorbs)) return graph;
  return rewrite(std::move(graph), fuseIntegerProduct);
}

}  // namespace heddle::cpu
