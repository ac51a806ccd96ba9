// Gradients of softmax and of normalisations. Their expansions would give the same numbers, in
// several times as many passes over the data.
#include "autodiff/rules.h"
#include "autodiff/shapes.h"

namespace heddle::autodiff {
namespace {

Value sumAlongAxis(const Backward& c, Value x) {
  return reduce("ReduceSum", x, {c.attributes.integer("axis")}, true);
}

/// Whether a gradient has reached one of the statistics, which are the later results.
bool reachesStatistics(const Backward& c) { return c.hasGradient(1) || c.hasGradient(2); }

/// `x` at mean 0 and variance 1 along some axes. It is spelled as the expansions spell it, so that
/// where they run, the two merge.
struct Standardized {
  Standardized(const Backward& c, const Ints& axes) {
    const Value centered = c.x - reduce("ReduceMean", c.x, axes, true);
    const Value variance = reduce("ReduceMean", centered * centered, axes, true);
    inverse = 1 / sqrt(variance + c.attributes.real("epsilon"));
    unit = centered * inverse;
  }

  Value inverse;
  Value unit;
};

Values layerNormalization(Backward& c) {
  if (reachesStatistics(c)) return c.throughExpansion();
  const Ints axes = sequence(static_cast<int64_t>(c.axis()), static_cast<int64_t>(c.rank()));
  const auto mean = [&](Value x) { return reduce("ReduceMean", x, axes, true); };
  const auto [inverse, unit] = Standardized(c, axes);
  const Value scaled = c.g * c[1];
  return {(scaled - mean(scaled) - unit * mean(scaled * unit)) * inverse, sumTo(c.g * unit, c[1]),
          c[2] ? sumTo(c.g, c[2]) : Value()};
}

Values batchNormalization(Backward& c) {
  if (!c.attributes.flag("training_mode")) return c.throughExpansion();
  if (reachesStatistics(c)) {
    c.throughExpansion();
    Values standIns = c.standIns();
    for (Value& standIn : standIns) standIn = onlyInTraining(standIn);
    return c.through(std::move(standIns));
  }
  Ints axes = allAxes(c.x.rank());
  std::erase(axes, 1);
  const auto [inverse, unit] = Standardized(c, axes);
  const Value ofBias = reduce("ReduceSum", c.g, axes, true);
  const Value ofScale = reduce("ReduceSum", c.g * unit, axes, true);
  const Value scale = reshapeLike(cast(c[1], c.dtype()), inverse) * inverse;
  const Value ofUnit = c.g - overCount(ofBias, c.x, axes) - unit * overCount(ofScale, c.x, axes);
  return {onlyInTraining(ofUnit * scale), onlyInTraining(cast(ofScale, c.dtype(1))),
          cast(ofBias, c.dtype(2))};
}

constexpr NamedRule kNormalizationRules[] = {
    {"Softmax", [](Backward& c) -> Values { return {c.y * (c.g - sumAlongAxis(c, c.g * c.y))}; }},
    {"LogSoftmax", [](Backward& c) -> Values { return {c.g - exp(c.y) * sumAlongAxis(c, c.g)}; }},
    {"LayerNormalization", layerNormalization},
    {"BatchNormalization", batchNormalization},
    {ops::kOnlyInTraining, [](Backward& c) -> Values { return {onlyInTraining(c.g)}; }},
};

}  // namespace

Rules normalizationRules() { return kNormalizationRules; }

}  // namespace heddle::autodiff
