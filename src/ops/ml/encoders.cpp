// The operators of ai.onnx.ml that look categories up in a table.
#include "ops/ml/common.h"

namespace heddle::ops {
namespace {

/// As lookUp, but of equal keys the last counts.
Value lookUpLast(Value x, Value keys, Value values, Value fallback) {
  const auto reversed = [](Value list) { return slice(list, 0, -1, INT64_MIN, -1); };
  return lookUp(x, reversed(keys), reversed(values), fallback);
}

/// What an unknown key becomes, as one element of the values' dtype.
Value fallbackOf(Expansion& call, DType dtype) {
  const char* plain = dtype == DType::String ? "default_string"
                      : isFloat(dtype)       ? "default_float"
                                             : "default_int64";
  const Tensor fallback = listOf(call.attributes, {"default_tensor", plain});
  expectLength("default_tensor", fallback.size(), 1);
  return cast(call.builder.constant(fallback), dtype);
}

Values expandCategoryMapper(Expansion& call) {
  const Tensor texts = requiredListOf(call.attributes, {"cats_strings"});
  const Tensor numbers = listOf(call.attributes, {"cats_int64s"});
  expectLength("cats_int64s", numbers.size(), texts.size());
  const bool fromText = call.dtype() == DType::String;
  const Value keys = call.builder.constant(fromText ? texts : numbers);
  const Value values = call.builder.constant(fromText ? numbers : texts);
  return {lookUpLast(call[0], keys, values, fallbackOf(call, values.dtype()))};
}

Values expandLabelEncoder(Expansion& call) {
  const Tensor keys = requiredListOf(call.attributes,
                                     {"keys_tensor", "keys_strings", "keys_int64s", "keys_floats"});
  const Tensor values = requiredListOf(
      call.attributes, {"values_tensor", "values_strings", "values_int64s", "values_floats"});
  expectLength("the list of values", values.size(), keys.size());
  return {lookUp(call[0], call.builder.constant(keys), call.builder.constant(values),
                 fallbackOf(call, values.dtype()))};
}

Values expandOneHotEncoder(Expansion& call) {
  const bool isText = call.dtype() == DType::String;
  const Value categories = call.builder.constant(
      requiredListOf(call.attributes, {isText ? "cats_strings" : "cats_int64s"}));
  const Value columns = iota(call.builder, dimOf(categories, 0));
  const Value column =
      lookUpLast(cast(call[0], categories.dtype()), categories, columns,
                 call.attributes.flag("zeros") ? call.builder.ints({-1}) : Value());
  return {cast(equal(unsqueeze(column, {-1}), columns), DType::Float32)};
}

}  // namespace

void addMlEncoderOps(OpRegistry& registry) {
  addMlOp(registry, "CategoryMapper", "X:T -> Y:any",
          "cats_int64s:ints, cats_strings:strings, default_int64:int=-1, "
          "default_string:string=_Unused",
          expandCategoryMapper);
  addMlOp(registry, "LabelEncoder", "X:T -> Y:any",
          "keys_floats?:floats, keys_int64s?:ints, keys_strings?:strings, keys_tensor?:tensor, "
          "values_floats?:floats, values_int64s?:ints, values_strings?:strings, "
          "values_tensor?:tensor, default_float:float=-0, default_tensor?:tensor, "
          "default_int64:int=-1, default_string:string=_Unused",
          expandLabelEncoder);
  addMlOp(registry, "OneHotEncoder", "X:T -> Y:float32",
          "cats_int64s?:ints, cats_strings?:strings, zeros:int=1", expandOneHotEncoder);
}

}  // namespace heddle::ops
