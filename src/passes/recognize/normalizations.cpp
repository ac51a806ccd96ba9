#include <algorithm>

#include "graph/expressions.h"
#include "passes/recognize/spellings.h"

namespace heddle::spellings {
namespace {

using namespace pattern;

/// The constants that follow a normalisation. Either may be missing from a match.
struct Affine {
  Pattern scale = constant();
  Pattern bias = constant();

  Pattern after(const Pattern& normal) const {
    const Pattern scaled = anyOf({normal * scale, normal});
    return anyOf({scaled + bias, scaled});
  }
};

/// `name` over the last `count` axes of `x`, if the constants span just those.
Outcome fused(Match& m, std::string_view name, Value x, size_t count, double epsilon,
              const Affine& affine) {
  // The fused operators keep their statistics in float32.
  if (!isFloat(x.dtype()) || x.dtype() == DType::Float64)
    return decline("the dtype is not float32 or narrower");
  const std::optional<Shape> row = toInts(std::span(x.shape()).last(count));
  if (!row) return decline("the normalised axes have no fixed size");

  Values operands{x};
  for (const Pattern& part : {affine.scale, affine.bias}) {
    if (!m.has(part)) {
      operands.emplace_back();
      continue;
    }
    const Tensor& tensor = m.info(part).constant;
    if (tensor.rank() < count || tensor.rank() > x.rank() || tensor.size() != elementCount(*row) ||
        !std::ranges::equal(std::span(tensor.shape()).last(count), *row)) {
      return decline("the scale or the bias does not have the shape of the normalised axes");
    }
    operands.push_back(tensor.rank() == count ? m[part]
                                              : m.builder().constant(tensor.reshaped(*row)));
  }
  if (!operands[1])
    operands[1] = full(m.builder(), Extents(row->begin(), row->end()), x.dtype(), 1);
  return emit(name, operands, {{"axis", -static_cast<int64_t>(count)}, {"epsilon", epsilon}});
}

/// tf2onnx writes a mean over all axes but the first two as a pool.
Pattern meanOf(const Pattern& x) {
  return anyOf({op("ReduceMean", {x, constant()}), op("GlobalAveragePool", {x})});
}

/// The axes that a matched reduction names, in order.
Ints reducedAxes(const Match& m, const Pattern& reduction) {
  const Graph& graph = m.graph();
  const Node& node = m.node(reduction);
  const size_t rank = graph.value(node.inputs[0]).type.dims().size();
  if (node.is("GlobalAveragePool")) return sequence(2, static_cast<int64_t>(rank));
  Ints axes = normalizeAxes(graph.value(node.inputs[1]).constant.toInts(), rank);
  std::ranges::sort(axes);
  return axes;
}

bool keepsAxes(const Node& reduction) { return reduction.attributes.integerOr("keepdims", 1) != 0; }

/// How many axes a matched mean averages over, if they are the last ones and are kept; else 0.
size_t trailingAxes(const Match& m, const Pattern& mean) {
  const Ints axes = reducedAxes(m, mean);
  const size_t rank = m.dims(mean).size();
  const bool trailing = !axes.empty() && static_cast<size_t>(axes[0]) + axes.size() == rank;
  return trailing && keepsAxes(m.node(mean)) ? axes.size() : 0;
}

/// The formula written out: (x - mean) / sqrt(variance + epsilon), or RMS norm's, without the mean.
Rule fromMeans(bool centred) {
  const char* name = centred ? "LayerNormalization" : "RMSNormalization";
  const Pattern x = any();
  const Pattern epsilon = constant();
  const Affine affine;
  const Pattern mean = meanOf(x);
  // Some exporters subtract the mean twice, so each use has a pattern of its own.
  const auto deviation = [&] { return centred ? x - mean : x; };
  const Pattern variance = meanOf(square(deviation()));
  // paddle2onnx drops the addition of a small epsilon.
  const Pattern padded = anyOf({variance + epsilon, variance});
  const Pattern root = op("Sqrt", {padded});
  const Pattern inverse =
      anyOf({op("Reciprocal", {root}), number(1) / root, op("Pow", {padded, number(-0.5)})});
  const Pattern normal = anyOf({deviation() / root, deviation() * inverse});
  const Pattern gain = anyOf({inverse * affine.scale, inverse});
  const Pattern scaled = anyOf({normal * affine.scale, deviation() * gain, normal});
  const Pattern tensorflow = x * gain + (affine.bias - mean * gain);

  const auto replace = [=](Match& m) -> Outcome {
    const size_t count = trailingAxes(m, variance);
    if (count == 0 || (centred && trailingAxes(m, mean) != count)) {
      return decline("a mean is not over the last axes, or does not keep them");
    }
    const Tensor added =
        m.has(epsilon) ? m.info(epsilon).constant : Tensor::scalar(m[x].dtype(), 0);
    if (added.size() != 1 || added.rank() > m[x].rank()) return decline("epsilon is not a scalar");
    return fused(m, name, m[x], count, added.doubleAt(0), affine);
  };
  return {name, centred ? anyOf({scaled + affine.bias, scaled, tensorflow}) : scaled, replace};
}

/// A constant, or an Expand of one.
struct Filled {
  Pattern element = constant();
  Pattern pattern = anyOf({op("Expand", {element, any()}), element});

  bool is(const Match& m, double number) const {
    return std::ranges::all_of(m.info(element).constant.toDoubles(),
                               [&](double value) { return value == number; });
  }
};

/// Keras makes each row a channel of one image, [1, rows, length, 1], and applies a batch norm with
/// that image's own statistics.
Rule fromBatchNorm() {
  const Pattern image = any();
  const Pattern length = constant();
  const Pattern target = any();
  const Affine affine;
  const Filled ones;
  const Filled zeros;
  const Pattern mean = op("ReduceMean", {image, constant()});
  const Pattern squares = op("ReduceSumSquare", {image - mean, constant()});
  const Pattern normal = op("BatchNormalization", {image, ones.pattern, zeros.pattern,
                                                   op("Squeeze", {mean, any()}), squares / length});
  const Pattern restored =
      anyOf({op("Reshape", {normal, target}), op("Squeeze", {normal, target})});

  const auto replace = [=](Match& m) -> Outcome {
    const Ints axes{0, 2, 3};
    const Attributes& attributes = m.node(normal).attributes;
    const Tensor& divisor = m.info(length).constant;
    const Dims shape = m[image].shape();
    if (shape.size() != 4 || shape[0] != 1 || shape[3] != 1 || !shape[2].isConstant() ||
        reducedAxes(m, mean) != axes || !keepsAxes(m.node(mean)) ||
        reducedAxes(m, squares) != axes || attributes.flag("training_mode") ||
        divisor.size() != 1 || divisor.doubleAt(0) != static_cast<double>(shape[2].value()) ||
        !ones.is(m, 1) || !zeros.is(m, 0)) {
      return decline("the batch norm does not normalise each row on its own");
    }
    const Value x = m.rewriter().copy(m.node(restored), {m[image], m[target]})[0];
    for (size_t count = 1; count <= x.rank(); ++count) {
      if (product(std::span(x.shape()).last(count)) != shape[2]) continue;
      return fused(m, "LayerNormalization", x, count, attributes.real("epsilon"), affine);
    }
    return {};
  };
  return {"LayerNormalization", affine.after(restored), replace};
}

}  // namespace

void addNormalizations(Rules& rules, const Recognized& /*wanted*/) {
  rules.push_back(fromMeans(true));
  rules.push_back(fromMeans(false));
  rules.push_back(fromBatchNorm());
}

}  // namespace heddle::spellings
