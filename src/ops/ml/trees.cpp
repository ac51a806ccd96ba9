// TreeEnsemble, and the two older operators that it replaces.
#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "ops/ml/common.h"
#include "ops/ml/read_trees.h"

namespace heddle::ops {
namespace {

/// In the order in which TreeEnsemble numbers them.
constexpr auto kAggregates = std::to_array<std::string_view>({"AVERAGE", "SUM", "MIN", "MAX"});
/// In the order in which ONNX Runtime numbers them. The specification has SOFTMAX before LOGISTIC.
constexpr auto kTransforms =
    std::to_array<std::string_view>({"NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"});

/// Marks a score that no weight has reached, where that makes a difference.
constexpr double kUnscored = -std::numeric_limits<double>::infinity();

Value withZeroIfUnscored(Value scores) { return where(equal(scores, kUnscored), 0, scores); }

/// Trees work in float64 for features of that dtype, and in float32 for all others.
Value featuresOf(Expansion& call) {
  return cast(rowsOf(call), call.dtype() == DType::Float64 ? DType::Float64 : DType::Float32);
}

/// An attribute that stands for one of `count` choices.
size_t choiceOf(const Expansion& call, const char* name, size_t count) {
  const int64_t choice = call.attributes.integer(name);
  if (choice < 0 || choice >= static_cast<int64_t>(count))
    fail(ErrorCode::InvalidArgument, name, " must be from 0 to ", count - 1, ", not ", choice);
  return static_cast<size_t>(choice);
}

Tensor baseValuesOf(const Expansion& call) {
  return listOf(call.attributes, {"base_values_as_tensor", "base_values"});
}

/// Adds the base values, which are one for each column, or none.
Value withBase(Value scores, const Tensor& base) {
  if (!base) return scores;
  expectLength("base_values", base.size(), static_cast<size_t>(scores.dim(1).value()));
  return scores + cast(scores.builder().constant(base), scores.dtype());
}

Values expandTreeEnsemble(Expansion& call) {
  const int64_t targets = call.count("n_targets");
  const auto aggregate =
      static_cast<Aggregate>(choiceOf(call, "aggregate_function", kAggregates.size()));
  Forest forest = readTreesByPosition(call.attributes, targets);
  const Value scores =
      transformScores(forestScores(featuresOf(call), std::move(forest), targets, aggregate),
                      kTransforms[choiceOf(call, "post_transform", kTransforms.size())]);
  return {cast(scores, call.dtype())};
}

/// Of several targets, one that no weight reaches is 0, whatever its base value.
Values expandTreeRegressor(Expansion& call) {
  const int64_t targets = call.count("n_targets");
  const auto aggregate = static_cast<Aggregate>(
      std::ranges::find(kAggregates, call.attributes.string("aggregate_function")) -
      kAggregates.begin());
  Forest forest = readTreesById(call.attributes, "target", targets);
  const Tensor base = baseValuesOf(call);
  const bool marks = base && targets > 1;
  const Value sums = withBase(
      forestScores(featuresOf(call), std::move(forest), targets, aggregate, marks ? kUnscored : 0),
      base);
  const Value scores = transformScores(marks ? withZeroIfUnscored(sums) : sums,
                                       call.attributes.string("post_transform"));
  return {cast(scores, DType::Float32)};
}

/// What the weights of a classifier's leaves have in common.
struct LeafWeights {
  explicit LeafWeights(const Forest& forest) {
    for (const TreeNode& node : forest.nodes) {
      if (node.mode != TreeNode::Leaf) continue;
      for (uint32_t at = node.numbers; at != 0; at = forest.numbers[at].next) {
        hasNegative |= forest.numbers[at].value < 0;
        (forest.numbers[at].target == 0 ? scoresFirst : scoresOthers) = true;
      }
    }
  }

  bool hasNegative = false;
  bool scoresFirst = false;
  bool scoresOthers = false;
};

/// The label is that of the highest score. A class that no weight reaches scores 0, but cannot win.
Values classifyAmongMany(Expansion& call, Forest forest, Value labels) {
  const Tensor base = baseValuesOf(call);
  const bool mayWinUnscored = !base && LeafWeights(forest).hasNegative;
  const double unscored = mayWinUnscored ? kUnscored : 0;
  const Value sums = withBase(forestScores(featuresOf(call), std::move(forest),
                                           labels.dim(0).value(), Aggregate::Sum, unscored),
                              base);
  const Value scores = mayWinUnscored ? withZeroIfUnscored(sums) : sums;
  return {gather(labels, bestOf(sums), 0),
          transformScores(scores, call.attributes.string("post_transform"))};
}

/// Converters give all weights to the first class, and mean them as the score of the second. That
/// is a probability if no weight is negative, and else a margin. The other forms are rare, and
/// give what they do in ONNX Runtime.
Values classifyBetweenTwo(Expansion& call, Forest forest, Value labels) {
  const LeafWeights weights(forest);
  const Tensor base = baseValuesOf(call);
  const std::string& transform = call.attributes.string("post_transform");
  const bool scoresBoth = weights.scoresFirst && weights.scoresOthers;
  const bool isProbability = !weights.hasNegative && !scoresBoth;
  const double threshold = isProbability ? 0.5 : 0;
  const bool isSingle = !weights.scoresOthers && base.size() < 2;
  Value scores =
      forestScores(featuresOf(call), std::move(forest), isSingle ? 1 : 2, Aggregate::Sum);
  if (isSingle) {
    scores = withBase(scores, base);
    return {gather(labels, isAbove(scores, threshold), 0),
            binaryScores(scores, transform, isProbability)};
  }

  if (base.size() > 2) expectLength("base_values", base.size(), 2);
  Value first = slice(scores, 1, 0, 1);
  Value second = slice(scores, 1, 1, 2);
  if (base.size() == 2 && weights.scoresOthers) {
    second = first + base.doubleAt(1);
    if (scoresBoth) first = -second;
  } else if (base && weights.scoresFirst) {
    first = first + base.doubleAt(0);
  }
  scores = concat({first, second}, 1);
  const Value side = isAbove(weights.scoresOthers ? second : first, threshold);
  const bool skipsLabels = scoresBoth && labels.dtype() != DType::String;
  return {skipsLabels ? side : gather(labels, side, 0), transformScores(scores, transform)};
}

Values expandTreeClassifier(Expansion& call) {
  const Value labels = labelsOf(call);
  const int64_t classes = labels.dim(0).value();
  Forest forest = readTreesById(call.attributes, "class", classes);
  const Values results =
      (classes == 2 ? classifyBetweenTwo : classifyAmongMany)(call, std::move(forest), labels);
  return {results[0], cast(results[1], DType::Float32)};
}

}  // namespace

#define HEDDLE_NODE_ATTRIBUTES                                               \
  "nodes_featureids:ints, nodes_truenodeids:ints, nodes_falsenodeids:ints, " \
  "nodes_missing_value_tracks_true?:ints, "
#define HEDDLE_NODE_ATTRIBUTES_BY_ID                                               \
  HEDDLE_NODE_ATTRIBUTES                                                           \
  "nodes_treeids:ints, nodes_nodeids:ints, nodes_modes:strings, "                  \
  "nodes_values?:floats, nodes_values_as_tensor?:tensor, nodes_hitrates?:floats, " \
  "nodes_hitrates_as_tensor?:tensor, base_values?:floats, "                        \
  "base_values_as_tensor?:tensor, " HEDDLE_POST_TRANSFORM

void addMlTreeOps(OpRegistry& registry) {
  addMlOp(registry, "TreeEnsemble", "X:F -> Y:F",
          HEDDLE_NODE_ATTRIBUTES
          "nodes_trueleafs:ints, nodes_falseleafs:ints, nodes_modes:tensor, nodes_splits:tensor, "
          "nodes_hitrates?:tensor, membership_values?:tensor, tree_roots:ints, "
          "leaf_targetids:ints, leaf_weights:tensor, n_targets:int, aggregate_function:int=1, "
          "post_transform:int=0",
          expandTreeEnsemble);
  addMlOp(registry, "TreeEnsembleClassifier", "X:N -> Y:any, Z:float32",
          "classlabels_int64s?:ints, classlabels_strings?:strings, class_ids:ints, "
          "class_treeids:ints, class_nodeids:ints, class_weights?:floats, "
          "class_weights_as_tensor?:tensor, " HEDDLE_NODE_ATTRIBUTES_BY_ID,
          expandTreeClassifier);
  addMlOp(registry, "TreeEnsembleRegressor", "X:N -> Y:float32",
          "n_targets:int, aggregate_function:AVERAGE|SUM|MIN|MAX=SUM, target_ids:ints, "
          "target_treeids:ints, target_nodeids:ints, target_weights?:floats, "
          "target_weights_as_tensor?:tensor, " HEDDLE_NODE_ATTRIBUTES_BY_ID,
          expandTreeRegressor);
}

}  // namespace heddle::ops
