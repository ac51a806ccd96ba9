// Arithmetic with a constant, as the passes that absorb it see it: x * scale + shift.
#pragma once

#include <optional>

#include "graph/builder.h"

namespace heddle {

struct AffineStep {
  ValueId input;
  /// In float64, and of one shape.
  Tensor scale;
  Tensor shift;
  /// Of the arithmetic itself.
  DType dtype;

  bool scales() const;
  bool shifts() const;

  /// `scale` or `shift` as a constant of the arithmetic's dtype.
  Value constant(Builder& builder, const Tensor& values, Shape shape) const;
};

/// An Add, Sub, Mul or Div of floats by a constant. Constants so large or small that regrouping the
/// arithmetic could overflow, or undo a deliberate rounding, do not count.
std::optional<AffineStep> asAffineStep(const Graph& graph, const Node& node);

/// `second` after `first`, if their constants have one shape or one element, and stay moderate.
std::optional<AffineStep> compose(const AffineStep& first, const AffineStep& second);

}  // namespace heddle
