// LinearClassifier and LinearRegressor.
#include "ops/ml/common.h"

namespace heddle::ops {
namespace {

Value linearScores(Expansion& call, size_t columns) {
  const Value x = cast(rowsOf(call), DType::Float32);
  const Value products = dotRows(x, matrixOf(call, "coefficients", columns));
  const Tensor intercepts = listOf(call.attributes, {"intercepts"});
  if (!intercepts) return products;
  expectLength("intercepts", intercepts.size(), columns);
  return products + call.builder.constant(intercepts);
}

/// The intercepts tell the number of scores. A single one decides between two classes by its sign.
Values expandLinearClassifier(Expansion& call) {
  const Value labels = labelsOf(call);
  const size_t classes = labels.info().constant.size();
  const size_t intercepts = listOf(call.attributes, {"intercepts"}).size();
  const size_t columns = intercepts > 0 ? intercepts : classes;
  const Value scores = linearScores(call, columns);
  const std::string& transform = call.attributes.string("post_transform");
  expectLength("the list of labels", classes, columns == 1 ? 2 : columns);
  if (columns > 1) return {gather(labels, bestOf(scores), 0), transformScores(scores, transform)};
  return {gather(labels, isAbove(scores, 0), 0), binaryScores(scores, transform, true)};
}

Values expandLinearRegressor(Expansion& call) {
  const Value scores = linearScores(call, static_cast<size_t>(call.count("targets")));
  return {transformScores(scores, call.attributes.string("post_transform"))};
}

}  // namespace

void addMlLinearOps(OpRegistry& registry) {
  addMlOp(registry, "LinearClassifier", "X:N -> Y:any, Z:float32",
          "classlabels_ints?:ints, classlabels_strings?:strings, multi_class:int=0, "
          "coefficients:floats, intercepts?:floats, " HEDDLE_POST_TRANSFORM,
          expandLinearClassifier);
  addMlOp(registry, "LinearRegressor", "X:N -> Y:float32",
          "targets:int=1, coefficients:floats, intercepts?:floats, " HEDDLE_POST_TRANSFORM,
          expandLinearRegressor);
}

}  // namespace heddle::ops
