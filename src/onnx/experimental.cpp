#include "onnx/experimental.h"

#include <algorithm>
#include <array>

#include "graph/expressions.h"

namespace heddle::onnx {
namespace {

/// Removes a float attribute, and gives it as a scalar of the operand's dtype.
Value takeScalar(Call& call, std::string_view name, double fallback) {
  const double value = call.attributes.has(name) ? call.attributes.real(name) : fallback;
  call.attributes.erase(name);
  return call.builder.scalar(call.operand(0).dtype(), value);
}

void affine(Call& call) {
  call.inputs = {call.operand(0) * takeScalar(call, "alpha", 1), takeScalar(call, "beta", 0)};
}

void scaleImage(Call& call) {
  const Value x = call.operand(0);
  const std::vector<double> bias = call.attributes.reals("bias");
  call.attributes.erase("bias");
  call.inputs = {x * takeScalar(call, "scale", 1), call.builder.constant(Tensor::fromDoubles(
                                                       x.dtype(), {std::ssize(bias), 1, 1}, bias))};
}

/// alpha * activation(beta * x).
void scaleActivation(Call& call, std::string_view activation) {
  call.inputs = {emit(activation, {call.operand(0) * takeScalar(call, "beta", 1)}),
                 takeScalar(call, "alpha", 1)};
}

/// `border` is left, top, right and bottom. `scale`, if given, is the result's height and width.
void cropImage(Call& call) {
  const Ints border = call.attributes.ints("border");
  const Ints size = call.attributes.intsOr("scale", {});
  if (border.size() != 4 || (!size.empty() && size.size() != 2)) {
    fail(ErrorCode::InvalidModel, "border must have 4 elements and scale 2, but they are ", border,
         " and ", size);
  }
  call.attributes.erase("border").erase("scale");
  Builder& builder = call.builder;
  const Value x = call.operand(0);
  const Value starts = builder.ints({border[1], border[0]});
  const Value ends = size.empty() ? shapeOf(x, 2, 4) - builder.ints({border[3], border[2]})
                                  : starts + builder.ints(size);
  call.inputs = {x, starts, ends, builder.ints({2, 3})};
}

constexpr auto kExperimentalOps = std::to_array<ExperimentalOp>({
    {"Affine", "Add", affine},
    {"Crop", "Slice", cropImage},
    {"DynamicSlice", "Slice", [](Call&) {}},
    {"ImageScaler", "Add", scaleImage},
    {"ParametricSoftplus", "Mul", [](Call& call) { scaleActivation(call, "Softplus"); }},
    {"Scale", "Mul", [](Call& call) { call.inputs.push_back(takeScalar(call, "scale", 1)); }},
    {"ScaledTanh", "Mul", [](Call& call) { scaleActivation(call, "Tanh"); }},
});

}  // namespace

const ExperimentalOp* findExperimentalOp(std::string_view name) {
  const auto found = std::ranges::find(kExperimentalOps, name, &ExperimentalOp::name);
  return found == kExperimentalOps.end() ? nullptr : &*found;
}

}  // namespace heddle::onnx
