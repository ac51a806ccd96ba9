#include <algorithm>
#include <optional>
#include <utility>

#include "base/limits.h"
#include "passes/core/rewriter.h"
#include "passes/passes.h"
#include "passes/simplify/fold_lazily.h"

namespace heddle {
namespace {

bool isKnown(const ValueInfo& value) {
  return value.contents && std::ranges::all_of(*value.contents, &Dim::isConstant);
}

/// Whether folding could start at this node.
bool mayFold(const Graph& graph, const Node& node) {
  const auto isConstant = [&](ValueId id) {
    return id == kNoValue || graph.value(id).isConstant();
  };
  return std::ranges::all_of(node.inputs, isConstant) || isKnown(graph.value(node.output())) ||
         (node.is("If") && isConstant(node.input(0)));
}

/// Replaces the results if inference has found all their elements, as it does for shape arithmetic.
bool foldContents(Rewriter& rewriter, const Node& node, const Values& results) {
  if (!std::ranges::all_of(results, isKnown, &Value::info)) return false;
  for (size_t i = 0; i < results.size(); ++i) {
    rewriter.replaceWithConstant(
        node.outputs[i], Tensor::fromInts(results[i].dtype(), toInts(results[i].shape()).value(),
                                          toInts(results[i].info().contents.value()).value()));
  }
  return true;
}

bool isFoldable(const Rewriter& rewriter, const Node& node) {
  for (const OpTraits trait : {kImpure, kDequantizes, kUnboundedWork}) {
    if (node.op->has(trait)) return false;
  }
  if (hasSubgraph(node)) return false;
  const bool constantOperands = std::ranges::all_of(node.inputs, [&](ValueId input) {
    return input == kNoValue || rewriter.constant(input) != nullptr;
  });
  if (!constantOperands) return false;
  // Quantised weights are also dequantised by hand, starting with a Cast.
  const Tensor* first = rewriter.constant(node.input(0));
  return !node.is("Cast") || bitsOf(first->dtype()) > 8 || first->dtype() == DType::Bool ||
         first->rank() < 2;
}

bool evaluateNode(Rewriter& rewriter, const Node& node, const Evaluator& evaluate,
                  const Laziness& laziness) {
  Builder builder(rewriter.builder().registry());
  Values operands;
  uint64_t operandBytes = 0;
  for (const ValueId input : node.inputs) {
    const Tensor* tensor = rewriter.constant(input);
    operands.push_back(tensor != nullptr ? builder.constant(*tensor) : Value());
    operandBytes += tensor != nullptr ? tensor->bytes() : 0;
  }
  const Values results = builder.addCopy(node, operands);
  if (foldContents(rewriter, node, results)) return true;

  const auto mostBytes = static_cast<double>(
      std::clamp<uint64_t>(2 * operandBytes, kFreeResultBytes, kMaxTensorBytes));
  for (const Value result : results) {
    // The bytes of a tensor of strings say nothing of their lengths.
    if (!result.type().shape || result.dtype() == DType::String) return false;
    if (result.type().fixedShape() && result.type().leastBytes() > mostBytes) return false;
  }
  std::vector<Datum> values;
  if (laziness.compute) values = foldLazily(node, operands, results, laziness);
  if (values.empty()) values = evaluate(builder.build(results));
  for (size_t i = 0; i < values.size(); ++i) {
    rewriter.replaceWithConstant(node.outputs[i], std::move(values[i].tensor));
  }
  return !values.empty();
}

class ConstantFolder final : public Job<Graph> {
 public:
  ConstantFolder(Graph graph, Evaluator evaluate, Laziness laziness,
                 std::function<bool(const Node&)> selects)
      : graph_(std::move(graph)),
        evaluate_(std::move(evaluate)),
        laziness_(std::move(laziness)),
        selects_(std::move(selects)) {}

  bool advance() override {
    if (!sweep_) {
      if (!std::exchange(needsSweep_, false) || !anyNode(graph_, mayFold, Visits::AllNodes))
        return false;
      sweep_.emplace(std::move(graph_), Visits::AllNodes);
    }
    const auto visit = [this](Rewriter& rewriter, const Node& node) {
      return fold(rewriter, node);
    };
    if (!sweep_->visitNext(visit)) {
      graph_ = sweep_->finish();
      sweep_.reset();
    }
    return true;
  }

  Graph finish() override { return std::move(graph_); }

 private:
  Values fold(Rewriter& rewriter, const Node& node) {
    if (selects_ && !selects_(node)) return {};
    const Tensor* condition = node.is("If") ? rewriter.constant(node.input(0)) : nullptr;
    if (condition != nullptr && condition->size() == 1) {
      const Values operands = rewriter.inputsOf(node);
      const char* branch = condition->intAt(0) != 0 ? "then_branch" : "else_branch";
      needsSweep_ = true;
      return rewriter.builder().inlineGraph(*node.attributes.graph(branch),
                                            {operands.begin() + 1, operands.end()});
    }
    if (isFoldable(rewriter, node) && evaluateNode(rewriter, node, evaluate_, laziness_)) return {};
    Values results = rewriter.copy(node);
    foldContents(rewriter, node, results);
    return results;
  }

  Graph graph_;
  Evaluator evaluate_;
  Laziness laziness_;
  std::function<bool(const Node&)> selects_;
  std::optional<Rewriter> sweep_;
  /// One sweep reaches the fixed point, except that the nodes of an inlined branch need another.
  bool needsSweep_ = true;
};

}  // namespace

JobPtr<Graph> startFolding(Graph graph, Evaluator evaluate, Laziness laziness) {
  return std::make_unique<ConstantFolder>(std::move(graph), std::move(evaluate),
                                          std::move(laziness), nullptr);
}

Graph foldConstants(Graph graph, const Evaluator& evaluate,
                    const std::function<bool(const Node&)>& selects) {
  return ConstantFolder(std::move(graph), evaluate, {}, selects).complete();
}

}  // namespace heddle
