// The operators of ai.onnx.ml that prepare numeric features.
#include <cfloat>
#include <cmath>

#include "ops/ml/common.h"

namespace heddle::ops {
namespace {

/// Settings with one element for all features or one for each, as a constant of the dtype of `x`.
Value perFeature(Expansion& call, Value x, const Tensor& settings, const char* what) {
  const Value list = cast(call.builder.constant(settings), x.dtype());
  if (settings.size() == 1) return reshape(list, {});
  if (x.type().shape) call.expectEqual(call.dim(0, -1), list.dim(0), what);
  return list;
}

Values expandArrayFeatureExtractor(Expansion& call) {
  const Value x = call.rank() == 1 ? unsqueeze(call[0], {0}) : call[0];
  return {gather(x, reshape(call[1], {-1}), -1)};
}

Values expandBinarizer(Expansion& call) {
  const Value x = isFloat(call.dtype()) ? call[0] : cast(call[0], DType::Float64);
  return {cast(greater(x, call.attributes.real("threshold")), call.dtype())};
}

/// Each operand is cut to its stated number of features, or filled up with zeros.
Values expandFeatureVectorizer(Expansion& call) {
  const Ints& widths = call.attributes.ints("inputdimensions");
  expectLength("inputdimensions", widths.size(), call.inputCount());
  Values parts;
  for (size_t i = 0; i < widths.size(); ++i) {
    Value part = call.rank(i) > 2 ? emit("Flatten", {call[i]}) : rowsOf(call, i);
    part = cast(part, DType::Float32);
    if (part.dim(1) != widths[i]) {
      const Value zeros = full(call.builder, {dimOf(part, 0), widths[i]}, DType::Float32, 0);
      part = slice(concat({part, zeros}, 1), 1, 0, widths[i]);
    }
    parts.push_back(part);
  }
  return {concat(parts, 1)};
}

Values expandImputer(Expansion& call) {
  const Value x = call[0];
  const bool hasFloats = isFloat(x.dtype());
  const Tensor missing =
      listOf(call.attributes, {hasFloats ? "replaced_value_float" : "replaced_value_int64"});
  const Tensor imputed = requiredListOf(
      call.attributes, {hasFloats ? "imputed_value_floats" : "imputed_value_int64s"});
  const char* what = "the numbers of features and of imputed values";
  const Value isMissing = std::isnan(missing.doubleAt(0))
                              ? emit("IsNaN", {x})
                              : equal(x, perFeature(call, x, missing, what));
  return {where(isMissing, perFeature(call, x, imputed, what), x)};
}

/// A row whose norm is zero stays as it is. MAX is of the elements, not of their magnitudes,
/// and passes over NaN.
Values expandNormalizer(Expansion& call) {
  const Value x = cast(call[0], DType::Float32);
  const std::string& kind = call.attributes.string("norm");
  const bool isMax = kind == "MAX";
  const Value counted = isMax ? where(emit("IsNaN", {x}), -FLT_MAX, x) : x;
  const Value norm = reduce(isMax ? "ReduceMax" : text("Reduce", kind), counted, {-1}, true);
  return {x / where(equal(norm, 0), 1, norm)};
}

Values expandScaler(Expansion& call) {
  const Value x = call.dtype() == DType::Float64 ? call[0] : cast(call[0], DType::Float32);
  const auto setting = [&](const char* name) {
    return perFeature(call, x, requiredListOf(call.attributes, {name}),
                      "the numbers of features and of offsets or scales");
  };
  const Value centred = x - setting("offset");
  return {cast(centred * setting("scale"), DType::Float32)};
}

}  // namespace

void addMlFeatureOps(OpRegistry& registry) {
  addMlOp(registry, "ArrayFeatureExtractor", "X:T, Y:int64 -> Z:T", "",
          expandArrayFeatureExtractor);
  addMlOp(registry, "Binarizer", "X:N -> Y:N", "threshold:float=0", expandBinarizer);
  addMlOp(registry, "FeatureVectorizer", "X+:N -> Y:float32", "inputdimensions:ints",
          expandFeatureVectorizer);
  addMlOp(registry, "Imputer", "X:N -> Y:N",
          "imputed_value_floats?:floats, imputed_value_int64s?:ints, "
          "replaced_value_float:float=0, replaced_value_int64:int=0",
          expandImputer);
  addMlOp(registry, "Normalizer", "X:N -> Y:float32", "norm:MAX|L1|L2=MAX", expandNormalizer);
  addMlOp(registry, "Scaler", "X:N -> Y:float32", "offset:floats, scale:floats", expandScaler);
}

}  // namespace heddle::ops
