#include "passes/fuse/affine.h"

#include <algorithm>
#include <cmath>

namespace heddle {
namespace {

/// Larger constants are weights or masks, which are not worth holding twice in float64.
constexpr size_t kMostElements = size_t{1} << 16;

std::optional<AffineStep> ifModerate(AffineStep step) {
  const double limit = isHalfFloat(step.dtype) ? 1e3 : 1e6;
  const bool moderate = std::ranges::all_of(step.scale.elements<double>(),
                                            [&](double scale) {
                                              return std::abs(scale) <= limit &&
                                                     (scale == 0 || std::abs(scale) * limit >= 1);
                                            }) &&
                        std::ranges::all_of(step.shift.elements<double>(),
                                            [&](double shift) { return std::abs(shift) <= limit; });
  return moderate ? std::optional(std::move(step)) : std::nullopt;
}

}  // namespace

bool AffineStep::scales() const {
  return std::ranges::any_of(scale.elements<double>(), [](double factor) { return factor != 1; });
}

bool AffineStep::shifts() const {
  return std::ranges::any_of(shift.elements<double>(), [](double term) { return term != 0; });
}

std::optional<AffineStep> asAffineStep(const Graph& graph, const Node& node) {
  const bool multiplies = node.is("Mul");
  const bool divides = node.is("Div");
  const bool subtracts = node.is("Sub");
  if (!(multiplies || divides || subtracts || node.is("Add")) ||
      node.resolution == Resolution::Deferred) {
    return std::nullopt;
  }
  const bool constantFirst = graph.value(node.inputs[0]).isConstant();
  const Tensor& constant = graph.value(node.inputs[constantFirst ? 0 : 1]).constant;
  const ValueId input = node.inputs[constantFirst ? 1 : 0];
  if (!isFloat(constant.dtype()) || constant.size() > kMostElements ||
      graph.value(input).isConstant() || (divides && constantFirst)) {
    return std::nullopt;
  }

  AffineStep step{input, Tensor::allocate(DType::Float64, constant.shape()),
                  Tensor::zeros(DType::Float64, constant.shape()), constant.dtype()};
  for (size_t i = 0; i < constant.size(); ++i) {
    const double value = constant.doubleAt(i);
    if (multiplies || divides) {
      step.scale.data<double>()[i] = multiplies ? value : 1 / value;
    } else {
      step.scale.data<double>()[i] = subtracts && constantFirst ? -1 : 1;
      step.shift.data<double>()[i] = subtracts && !constantFirst ? -value : value;
    }
  }
  return ifModerate(std::move(step));
}

std::optional<AffineStep> compose(const AffineStep& first, const AffineStep& second) {
  const bool firstIsLarger = std::pair(first.scale.size() != 1, first.scale.rank()) >=
                             std::pair(second.scale.size() != 1, second.scale.rank());
  const Tensor& larger = firstIsLarger ? first.scale : second.scale;
  const Tensor& smaller = firstIsLarger ? second.scale : first.scale;
  if (smaller.shape() != larger.shape() &&
      (smaller.size() != 1 || smaller.rank() > larger.rank())) {
    return std::nullopt;
  }
  AffineStep both{first.input, larger.clone(), larger.clone(), first.dtype};
  for (size_t i = 0; i < larger.size(); ++i) {
    const auto at = [i](const Tensor& tensor) { return tensor.data<double>()[i % tensor.size()]; };
    both.scale.data<double>()[i] = at(first.scale) * at(second.scale);
    both.shift.data<double>()[i] = at(first.shift) * at(second.scale) + at(second.shift);
  }
  return ifModerate(std::move(both));
}

Value AffineStep::constant(Builder& builder, const Tensor& values, Shape shape) const {
  return builder.constant(Tensor::fromDoubles(dtype, std::move(shape), values.toDoubles()));
}

}  // namespace heddle
