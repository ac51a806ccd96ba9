#include "cpu/common/epilogue.h"

#include <cmath>

namespace heddle::cpu {
namespace {

/// One of Clip's bounds, or NaN unless it is omitted or a constant scalar.
double boundOf(const Graph& graph, ValueId bound, double omitted) {
  if (bound == kNoValue) return omitted;
  const Tensor& constant = graph.value(bound).constant;
  return constant && constant.size() == 1 ? constant.doubleAt(0) : std::nan("");
}

std::optional<Attributes> clampTo(double low, double high) {
  if (std::isnan(low) || std::isnan(high)) return std::nullopt;
  return Attributes{{"low", low}, {"high", high}};
}

}  // namespace

std::optional<Attributes> Epilogue::attributesFor(const Graph& graph, const Node& node) {
  if (node.is("Relu")) return clampTo(0, Destination::kUnbounded);
  if (node.is("Clip")) {
    return clampTo(boundOf(graph, node.input(1), -Destination::kUnbounded),
                   boundOf(graph, node.input(2), Destination::kUnbounded));
  }
  return std::nullopt;
}

Epilogue::Epilogue(const Attributes& attributes, size_t programOperands) {
  if (activates(attributes)) {
    low_ = static_cast<float>(attributes.real("low"));
    high_ = static_cast<float>(attributes.real("high"));
  }
  if (ElementwiseProgram::isIn(attributes)) {
    program_.emplace(ElementwiseProgram::from(attributes), programOperands);
  }
}

Destination Epilogue::destination(const Operands& operands, size_t columns) const {
  const auto optional = [&](size_t input) {
    return operands.has(input) ? operands.in(input).data<const float>() : nullptr;
  };
  return {.result = operands.out().data<float>(),
          .resultStride = columns,
          .bias = optional(kBias),
          .residual = optional(kResidual),
          .residualStride = columns,
          .low = low_,
          .high = high_};
}

void Epilogue::activate(const Operands& operands, const Destination& block, size_t rows,
                        size_t columns) const {
  if (!program_) return;
  const auto first = static_cast<size_t>(block.result - operands.out().data<float>());
  program_->run(operands, block.result, {first, columns, rows, block.resultStride});
}

void Epilogue::activateAside(const Operands& operands, std::span<float> elements) const {
  if (program_) program_->run(operands, elements.data(), {.columns = elements.size()});
}

}  // namespace heddle::cpu
