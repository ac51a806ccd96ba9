// A node whose operand is a transposition can instead work on what was transposed, and have its
// result transposed. Done all the way down, a Transpose meets its inverse and both vanish.
#include <algorithm>

#include "graph/expressions.h"
#include "passes/core/rewriter.h"
#include "passes/layout/permutation.h"
#include "passes/layout/sink_past_views.h"
#include "passes/passes.h"

namespace heddle {
namespace {

/// Whether a node does the same to a transposed operand, given its axes in the other order.
bool commutesWithTranspose(const Node& node) {
  if (node.resolution == Resolution::Deferred) return false;
  if (node.is("Split")) return true;
  if (node.outputs.size() != 1) return false;
  return node.op->has(kElementwise) || node.is("Concat") || node.is("Pad") || node.is("Slice") ||
         node.is("Resize") || node.is("ReduceSum") || node.is("ReduceMean") ||
         node.is("ReduceMax") || node.is("ReduceMin");
}

bool isPlainView(const Node& node) {
  return node.op->has(kView) && node.resolution == Resolution::Static;
}

bool anyResultIn(const std::vector<bool>& values, const Node& node) {
  return std::ranges::any_of(node.outputs, [&](ValueId id) { return values[id]; });
}

/// For each value, whether it flows into a Transpose through nodes that one can sink past. Sinking
/// anywhere else would gain nothing, and might part a Transpose from a MatMul that absorbs it.
std::vector<bool> leadsToTranspose(const Graph& graph) {
  std::vector<bool> leads(graph.values().size());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const bool reduces = node->attributes.has("keepdims");
    if (node->is("Transpose") || (isPlainView(*node) && leads[node->output()]) ||
        (commutesWithTranspose(*node) && (reduces || anyResultIn(leads, *node)))) {
      for (const ValueId input : node->inputs) {
        if (input != kNoValue) leads[input] = true;
      }
    }
  }
  return leads;
}

class Sinker {
 public:
  Sinker(Rewriter& rewriter, const Node& node)
      : rewriter_(rewriter),
        builder_(rewriter.builder()),
        node_(node),
        inputs_(rewriter.inputsOf(node)),
        dataCount_(node.op->has(kElementwise) || node.is("Concat") ? inputs_.size() : 1) {}

  /// The node's results as transpositions of a new node's; none if that does not pay.
  Values sink() {
    if (touchesPackedElements() || !findPermutation()) return {};
    for (size_t i = 0; i < dataCount_; ++i) inputs_[i] = untransposed(inputs_[i]);
    Attributes attributes = node_.attributes;
    Ints after = permutation_;
    if (node_.is("Concat") || node_.is("Split")) {
      attributes.set("axis", movedAxes({attributes.integer("axis")})[0]);
    } else if (node_.is("Pad") || node_.is("Slice")) {
      inputs_.resize(std::max<size_t>(inputs_.size(), 4));
      const auto count =
          node_.is("Pad") ? static_cast<int64_t>(after.size()) : OpCall::fixed(inputs_[1].dim(0));
      inputs_[3] =
          cast(builder_.ints(movedAxes(axesIn(3, sequence(0, count)))), inputs_[1].dtype());
    } else if (node_.is("Resize")) {
      attributes.set("axes", movedAxes(attributes.intsOr("axes", allAxes(after.size()))));
    } else if (attributes.has("keepdims")) {
      const Ints axes = movedAxes(axesIn(1, {}));
      if (axes.empty()) return {};
      inputs_[1] = builder_.ints(axes);
      if (!attributes.flag("keepdims")) after = without(axes);
    }
    Values results = builder_.add(node_.op, inputs_, attributes, node_.outputs.size());
    for (Value& result : results) result = transpose(result, after);
    return results;
  }

 private:
  /// No kernel transposes elements that are narrower than a byte.
  bool touchesPackedElements() const {
    const auto holdsPacked = [&](ValueId id) {
      return id != kNoValue && bitsOf(rewriter_.source().value(id).type.dtype) < 8;
    };
    return std::ranges::any_of(node_.inputs, holdsPacked) ||
           std::ranges::any_of(node_.outputs, holdsPacked);
  }

  /// Takes the permutation of a transposed operand, if undoing it on the others costs no more than
  /// that saves.
  bool findPermutation() {
    const std::optional<Dims>& result = rewriter_.source().value(node_.output()).type.shape;
    if (!result) return false;
    const size_t rank = dataCount_ == 1 ? inputs_[0].rank() : result->size();
    int saved = 0;
    for (const Value input : std::span(inputs_).first(dataCount_)) {
      if (!input) continue;
      const Node* transposition = input.rank() == rank ? input.producer("Transpose") : nullptr;
      if (transposition != nullptr && permutation_.empty())
        permutation_ = permutationOf(*transposition, rank);
      if (transposition != nullptr && permutationOf(*transposition, rank) == permutation_) {
        ++saved;
      } else if (!input.info().isConstant() && input.rank() > 0) {
        --saved;
      }
    }
    return !permutation_.empty() && saved >= 0;
  }

  Value untransposed(Value value) const {
    if (!value || value.rank() == 0) return value;
    const auto missing = static_cast<int64_t>(permutation_.size() - value.rank());
    return transposeOnce(unsqueeze(value, sequence(0, missing)), inversePermutation(permutation_));
  }

  Ints axesIn(size_t input, Ints fallback) const {
    if (input >= inputs_.size() || !inputs_[input]) return fallback;
    if (!inputs_[input].info().isConstant()) throw Deferral();
    return inputs_[input].info().constant.toInts();
  }

  Ints movedAxes(Ints axes) const {
    for (int64_t& axis : axes) axis = permutation_[normalizeAxis(axis, permutation_.size())];
    return axes;
  }

  /// The permutation that remains when these axes of its operand are gone.
  Ints without(const Ints& axes) const {
    Ints remaining;
    for (const int64_t axis : permutation_) {
      if (std::ranges::count(axes, axis) > 0) continue;
      remaining.push_back(axis -
                          std::ranges::count_if(axes, [&](int64_t gone) { return gone < axis; }));
    }
    return remaining;
  }

  Rewriter& rewriter_;
  Builder& builder_;
  const Node& node_;
  Values inputs_;
  /// How many operands, from the first, are data rather than parameters.
  size_t dataCount_;
  Ints permutation_;
};

Values sinkPastView(Rewriter& rewriter, const Node& node) {
  const Value input = rewriter[node.input(0)];
  if (input.producer("Transpose") == nullptr) return {};
  const Value view = rewriter.copy(node)[0];
  const Value sunk = viewBeforeTransposing(input, view.shape());
  return {sunk ? sunk : view};
}

}  // namespace

Graph sinkTransposes(Graph graph) {
  const auto transposes = [](const Node& node) { return node.is("Transpose"); };
  if (std::ranges::none_of(graph.nodes(), transposes)) return graph;
  const std::vector<bool> leads = leadsToTranspose(graph);
  return rewrite(std::move(graph), [&](Rewriter& rewriter, const Node& node) -> Values {
    if (node.is("Transpose")) return {transposeLike(rewriter[node.input(0)], node)};
    if (isPlainView(node) && leads[node.output()]) return sinkPastView(rewriter, node);
    // Past a reduction there is less to transpose, and past an activation a convolution can fuse
    // it.
    const bool pays = anyResultIn(leads, node) || node.attributes.has("keepdims") ||
                      (node.op->has(kElementwise) && node.input(0) != kNoValue &&
                       rewriter.uses().onlyReader(node.input(0)) != kNoNode);
    return commutesWithTranspose(node) && pays ? Sinker(rewriter, node).sink() : Values();
  });
}

}  // namespace heddle
