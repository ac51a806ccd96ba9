#include "ops/ml/common.h"

#include <numbers>

#include "ops/families.h"

namespace heddle::ops {
namespace {

Tensor textsOf(std::span<const std::string> texts) {
  Tensor tensor = Tensor::allocate(DType::String, {std::ssize(texts)});
  for (size_t i = 0; i < texts.size(); ++i) tensor.setString(i, texts[i]);
  return tensor;
}

Tensor elementsOf(const Attribute& attribute) {
  if (const auto* one = attribute.as<int64_t>()) return elementsOf(Ints{*one});
  if (const auto* one = attribute.as<double>()) return elementsOf(std::vector{*one});
  if (const auto* one = attribute.as<std::string>()) return textsOf({one, 1});
  if (const auto* list = attribute.as<Ints>())
    return Tensor::fromInts(DType::Int64, {std::ssize(*list)}, *list);
  if (const auto* list = attribute.as<std::vector<double>>())
    return Tensor::fromDoubles(DType::Float32, {std::ssize(*list)}, *list);
  if (const auto* list = attribute.as<std::vector<std::string>>()) return textsOf(*list);
  const Tensor& tensor = *attribute.as<Tensor>();
  return tensor.reshaped({static_cast<int64_t>(tensor.size())});
}

/// The inverse of the normal distribution, by Winitzki's approximation of erf⁻¹.
Value probit(Value p) {
  constexpr double kA = 0.147;
  const Value x = p * 2 - 1;
  const Value logarithm = log((1 - x) * (1 + x));
  const Value middle = logarithm * 0.5 + 2 / (std::numbers::pi * kA);
  const Value magnitude = sqrt((sqrt(middle * middle - logarithm / kA) - middle) * 2);
  return where(less(x, 0), -magnitude, magnitude);
}

/// A softmax in which a score of zero stays zero.
Value softmaxOfNonZero(Value scores) {
  const Value powers = exp(scores - reduce("ReduceMax", scores, {1}, true));
  const Value kept = where(greater(abs(scores), 1e-7), powers, 0);
  return kept / reduce("ReduceSum", kept, {1}, true);
}

}  // namespace

void addMlOp(OpRegistry& registry, const char* name, const char* signature, const char* attributes,
             Values (*expand)(Expansion&)) {
  registry.add({.name = text("ai.onnx.ml.", name),
                .signature = signature,
                .attributes = attributes,
                .traits = kAnyRank,
                .expand = expand});
}

void addMlOps(OpRegistry& registry) {
  addMlEncoderOps(registry);
  addMlFeatureOps(registry);
  addMlLinearOps(registry);
  addMlMapOps(registry);
  addMlSvmOps(registry);
  addMlTreeOps(registry);
}

Tensor listOf(const Attributes& attributes, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const Attribute* attribute = attributes.find(name);
    if (attribute == nullptr) continue;
    if (Tensor list = elementsOf(*attribute); list.size() > 0) return list;
  }
  return {};
}

Tensor requiredListOf(const Attributes& attributes, std::initializer_list<const char*> names) {
  if (Tensor list = listOf(attributes, names)) return list;
  std::string wanted;
  for (const char* name : names) wanted += text(wanted.empty() ? "" : " or ", name);
  fail(ErrorCode::InvalidArgument, "the attribute ", wanted, " is missing or empty");
}

void expectLength(const char* name, size_t length, size_t wanted) {
  if (length != wanted)
    fail(ErrorCode::InvalidArgument, name, " must have ", wanted, " elements, not ", length);
}

Value matrixOf(Expansion& call, const char* name, size_t rows) {
  const Tensor list = requiredListOf(call.attributes, {name});
  if (rows == 0 || list.size() % rows != 0) {
    fail(ErrorCode::InvalidArgument, "the ", list.size(), " elements of ", name, " do not make ",
         rows, " equal rows");
  }
  return call.builder.constant(
      list.reshaped({static_cast<int64_t>(rows), static_cast<int64_t>(list.size() / rows)}));
}

Value rowsOf(Expansion& call, size_t input) {
  const Value x = call[input];
  if (!x.type().shape) return reshape(x, {-1, dimOf(x, -1)});
  call.expectRank(input, 1, 2);
  return x.rank() == 1 ? unsqueeze(x, {0}) : x;
}

Value dotRows(Value x, Value weights) { return matmul(x, transpose(weights, {1, 0})); }

Value labelsOf(Expansion& call) {
  const bool isShort = call.attributes.has("classlabels_ints");
  return call.builder.constant(
      requiredListOf(call.attributes,
                     {"classlabels_strings", isShort ? "classlabels_ints" : "classlabels_int64s"}));
}

Value bestOf(Value scores) { return emit("ArgMax", {scores}, {{"axis", 1}, {"keepdims", 0}}); }

Value isAbove(Value column, double threshold) {
  return cast(greater(squeeze(column, {1}), threshold), DType::Int64);
}

Value transformScores(Value scores, std::string_view transform) {
  if (transform == "PROBIT") return probit(scores);
  if (transform == "NONE" || scores.dim(1) == 1) return scores;
  if (transform == "LOGISTIC") return sigmoid(scores);
  return transform == "SOFTMAX" ? emit("Softmax", {scores}) : softmaxOfNonZero(scores);
}

Value binaryScores(Value column, std::string_view transform, bool isProbability) {
  if (transform == "LOGISTIC") return sigmoid(concat({-column, column}, 1));
  const Value both = concat({isProbability ? 1 - column : -column, column}, 1);
  return transform == "PROBIT" ? probit(both) : both;
}

Value lookUp(Value x, Value keys, Value values, Value fallback) {
  // The position of each element among the keys, or else the number of keys.
  static const OpRef kIndexOf =
      makeOp({.name = "heddle.IndexOf",
              .signature = "X:T, keys:T -> Y:int64",
              .attributes = "strict:int",
              .shape = [](ShapeCall& call) { call.setShape(call.shape()); }});
  const Value indices = x.builder().add(kIndexOf, {x, keys}, {{"strict", !fallback}})[0];
  return gather(fallback ? concat({values, fallback}, 0) : values, indices, 0);
}

}  // namespace heddle::ops
