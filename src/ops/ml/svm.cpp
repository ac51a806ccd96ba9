// SVMClassifier and SVMRegressor, in libsvm's layout. Without support vectors they are linear.
#include <algorithm>
#include <cfloat>

#include "ops/ml/common.h"

namespace heddle::ops {
namespace {

/// In float64, since the three terms cancel where a row is near a support vector. For an infinite
/// feature they would cancel to NaN, so that is made finite.
Value squaredDistances(Value x, Value vectors) {
  x = cast(maximum(minimum(x, FLT_MAX), -FLT_MAX), DType::Float64);
  vectors = cast(vectors, DType::Float64);
  const Value lengths = reduce("ReduceSumSquare", x, {1}, true);
  const Value others = reduce("ReduceSumSquare", vectors, {1}, false);
  return cast(dotRows(x, vectors * -2) + lengths + others, DType::Float32);
}

/// The kernel function of each row with each support vector.
Value kernelValues(Expansion& call, Value x, size_t count) {
  const Value vectors = matrixOf(call, "support_vectors", count);
  const std::string& kind = call.attributes.string("kernel_type");
  if (kind == "LINEAR") return dotRows(x, vectors);
  const Tensor parameters = listOf(call.attributes, {"kernel_params"});
  expectLength("kernel_params", parameters.size(), 3);
  const double gamma = parameters.doubleAt(0);
  if (kind == "RBF") return exp(squaredDistances(x, vectors) * -gamma);
  const Value inner = dotRows(x, vectors) * gamma + parameters.doubleAt(1);
  return kind == "POLY" ? binary("Pow", inner, parameters.doubleAt(2)) : tanh(inner);
}

Value linearMargins(Expansion& call, Value x, size_t columns) {
  const double rho = requiredListOf(call.attributes, {"rho"}).doubleAt(0);
  return dotRows(x, matrixOf(call, "coefficients", columns)) + rho;
}

/// One classifier decides each pair of classes i < j, in the order (0, 1), (0, 2), ..., (1, 2), ...
/// A table [classes, classes - 1] has a cell for each class against each other one.
struct ClassPairs {
  explicit ClassPairs(int64_t classes) : sides(checkedSize(checkedMultiply(classes, classes - 1))) {
    const int64_t count = std::ssize(sides) / 2;
    for (int64_t i = 0; i < classes; ++i) {
      for (int64_t j = i + 1; j < classes; ++j) {
        const int64_t pair = std::ssize(firstCells);
        sides[firstCells.emplace_back(i * (classes - 1) + j - 1)] = pair;
        sides[secondCells.emplace_back(j * (classes - 1) + i)] = count + pair;
      }
    }
  }

  /// For each pair, the cell of i against j, and that of j against i.
  Ints firstCells;
  Ints secondCells;
  /// For each cell, its position in those two lists when they are joined.
  Ints sides;
};

/// An attribute with an element for each pair of classes.
Value perPair(Expansion& call, const char* name, size_t classes) {
  const Tensor list = listOf(call.attributes, {name});
  const auto count = static_cast<int64_t>(classes);
  expectLength(name, list.size(), checkedSize(count * (count - 1) / 2));
  return call.builder.constant(list);
}

/// The table of ClassPairs for each row: what the support vectors of a class say against another.
Value evidenceOf(Expansion& call, Value x, const Ints& counts) {
  int64_t total = 0;
  for (const int64_t count : counts) {
    if (count < 0) fail(ErrorCode::InvalidArgument, "vectors_per_class must not be negative");
    total = checkedAdd(total, count);
  }
  const Value kernel = kernelValues(call, x, checkedSize(total));
  const Value coefficients = matrixOf(call, "coefficients", counts.size() - 1);
  call.expectEqual(coefficients.dim(1), total, "the numbers of coefficients and of vectors");
  Values parts;
  int64_t start = 0;
  for (const int64_t count : counts) {
    const Value own = slice(kernel, 1, start, start + count);
    parts.push_back(dotRows(own, slice(coefficients, 1, start, start + count)));
    start += count;
  }
  return concat(parts, 1);
}

/// Each class's probability, from Platt's sigmoid of each pair's margin.
Value classProbabilities(Expansion& call, Value margins, size_t classes) {
  static const OpRef kCouple =
      makeOp({.name = "heddle.CouplePairs",
              .signature = "pairs:float32 -> Y:float32",
              .attributes = "classes:int",
              .traits = kUnboundedWork,
              .shape = [](ShapeCall& pairs) {
                pairs.setShape({pairs.dim(0, 0), pairs.attributes.integer("classes")});
              }});
  const Value scaled = margins * perPair(call, "prob_a", classes);
  const Value pairs = sigmoid(-(scaled + perPair(call, "prob_b", classes)));
  return call.builder.add(kCouple, {pairs}, {{"classes", classes}})[0];
}

Values classifyLinearly(Expansion& call, Value x, Value labels, bool hasProbabilities) {
  const size_t classes = labels.info().constant.size();
  const Value scores = linearMargins(call, x, classes);
  Value best = bestOf(scores);
  if (classes == 2 && !hasProbabilities) {
    // ONNX Runtime picks the second class whenever either score is high.
    const bool isPositive = std::ranges::min(call.attributes.reals("coefficients")) >= 0;
    const Value highest = reduce("ReduceMax", scores, {1}, false);
    best = isPositive ? where(less(highest, 0.5), best, 1) : where(greater(highest, 0), 1, best);
  }
  return {gather(labels, best, 0),
          transformScores(scores, call.attributes.string("post_transform"))};
}

/// The label is that with most votes of the pairs. The scores are the classes' probabilities if
/// there is a prob_a, and else the pairs' margins.
Values expandSvmClassifier(Expansion& call) {
  const Value x = cast(rowsOf(call), DType::Float32);
  const Value labels = labelsOf(call);
  const size_t classes = labels.info().constant.size();
  const bool hasProbabilities = static_cast<bool>(listOf(call.attributes, {"prob_a"}));
  const Ints counts = call.attributes.intsOr("vectors_per_class", {});
  if (std::ranges::count(counts, 0) == std::ssize(counts))
    return classifyLinearly(call, x, labels, hasProbabilities);

  expectLength("vectors_per_class", counts.size(), classes);
  const Value rho = perPair(call, "rho", classes);
  const Value evidence = evidenceOf(call, x, counts);
  const ClassPairs pairs(std::ssize(counts));
  const Value first = gather(evidence, call.builder.ints(pairs.firstCells), 1);
  const Value margins = first + gather(evidence, call.builder.ints(pairs.secondCells), 1) + rho;

  const Value wins = cast(greater(margins, 0), DType::Float32);
  const Value sides = reshape(call.builder.ints(pairs.sides), {classes, classes - 1});
  const Value votes =
      reduce("ReduceSum", gather(concat({wins, 1 - wins}, 1), sides, 1), {2}, false);
  const Value label = gather(labels, bestOf(votes), 0);

  const std::string& transform = call.attributes.string("post_transform");
  if (hasProbabilities)
    return {label, transformScores(classProbabilities(call, margins, classes), transform)};
  return {label, classes == 2 ? binaryScores(margins, transform, transform != "NONE")
                              : transformScores(margins, transform)};
}

/// ONNX Runtime ignores its post_transform.
Values expandSvmRegressor(Expansion& call) {
  Value x = cast(rowsOf(call), DType::Float32);
  if (call.attributes.flag("n_supports"))
    x = kernelValues(call, x, static_cast<size_t>(call.count("n_supports")));
  const Value y = linearMargins(call, x, 1);
  return {call.attributes.flag("one_class") ? cast(greater(y, 0), DType::Float32) * 2 - 1 : y};
}

}  // namespace

#define HEDDLE_SVM_ATTRIBUTES                                                       \
  "kernel_type:LINEAR|POLY|RBF|SIGMOID=LINEAR, kernel_params?:floats, rho:floats, " \
  "support_vectors?:floats, coefficients:floats, " HEDDLE_POST_TRANSFORM

void addMlSvmOps(OpRegistry& registry) {
  addMlOp(registry, "SVMClassifier", "X:N -> Y:any, Z:float32",
          "classlabels_ints?:ints, classlabels_strings?:strings, prob_a?:floats, prob_b?:floats, "
          "vectors_per_class?:ints, " HEDDLE_SVM_ATTRIBUTES,
          expandSvmClassifier);
  addMlOp(registry, "SVMRegressor", "X:N -> Y:float32",
          "n_supports:int=0, one_class:int=0, " HEDDLE_SVM_ATTRIBUTES, expandSvmRegressor);
}

}  // namespace heddle::ops
