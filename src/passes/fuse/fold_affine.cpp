// layer(x, w, b) * s + t is layer(x, w * s, b * s + t), where s and t are constant in each channel.
#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/lazy.h"
#include "graph/expressions.h"
#include "passes/core/rewriter.h"
#include "passes/fuse/affine.h"
#include "passes/passes.h"

namespace heddle {
namespace {

constexpr double kLargestFloat16 = 65504;
constexpr double kLeastNormalFloat16 = 0x1p-14;

/// The range of some numbers' magnitudes. Zero, which no rounding harms, is left out.
struct Magnitudes {
  static Magnitudes of(const Tensor* tensor) {
    Magnitudes range;
    for (size_t i = 0; tensor != nullptr && i < tensor->size(); ++i) range.add(tensor->doubleAt(i));
    return range;
  }

  void add(double number) {
    if (number == 0) return;
    least = std::min(least, std::abs(number));
    most = std::max(most, std::abs(number));
  }

  double least = INFINITY;
  double most = 0;
};

/// That of the largest weight of each channel.
Magnitudes channelPeaks(const Tensor& weights, size_t axis) {
  Magnitudes range;
  if (weights.size() == 0) return range;
  std::vector<double> peaks(weights.sizeBetween(axis, axis + 1));
  const size_t inner = weights.sizeBetween(axis + 1, weights.rank());
  for (size_t i = 0; i < weights.size(); ++i) {
    double& peak = peaks[i / inner % peaks.size()];
    peak = std::max(peak, std::abs(weights.doubleAt(i)));
  }
  for (const double peak : peaks) range.add(peak);
  return range;
}

/// A Conv, ConvTranspose, Gemm or MatMul with constant weights, and what it has absorbed so far.
struct Layer {
  const Node* node;
  Value weights;
  /// A vector, or omitted.
  Value bias;
  /// Where the output's channels are, in the result and in the weights.
  size_t resultAxis;
  size_t weightAxis;
  /// False if scaling the weights would double their memory: others read them too, or a device
  /// would hold them in the float16 that they were widened from.
  bool mayScaleWeights;
  /// For float16, which has little room either way: no channel's largest weight is below this
  /// range, and no weight or bias above it.
  std::optional<Magnitudes> range;
};

/// The layer with its range after a scale and a shift of these magnitudes, unless it might
/// overflow, or shrink a whole channel to subnormal numbers, which have few digits.
std::optional<Layer> rescaled(Layer layer, Magnitudes scale, double shift) {
  if (!layer.range) return layer;
  auto& [least, most] = *layer.range;
  least *= scale.least;
  most = most * scale.most + shift;
  const bool overflows = !(most <= kLargestFloat16 && scale.most <= kLargestFloat16);
  const bool underflows = scale.least < 1 && std::min(least, scale.least) < kLeastNormalFloat16;
  return overflows || underflows ? std::nullopt : std::optional(layer);
}

bool mayBeLayer(const Node* node) {
  return node != nullptr && (node->is("MatMul") || node->is("Gemm") || node->is("Conv") ||
                             (node->is("ConvTranspose") && node->attributes.integer("group") == 1));
}

std::optional<Layer> asLayer(Rewriter& rewriter, const Node& node) {
  if (!mayBeLayer(&node)) return std::nullopt;
  const bool isProduct = node.is("MatMul") || node.is("Gemm");
  const Tensor* weights = rewriter.constant(node.input(1));
  const Tensor* bias = rewriter.constant(node.input(2));
  if (weights == nullptr || !isFloat(weights->dtype()) || (isProduct && weights->rank() != 2))
    return std::nullopt;
  const size_t weightAxis =
      node.is("Conv") || (node.is("Gemm") && node.attributes.flag("transB")) ? 0 : 1;
  if ((node.input(2) != kNoValue &&
       (bias == nullptr || bias->shape() != Shape{weights->shape()[weightAxis]})) ||
      (node.is("Gemm") && node.attributes.real("beta") != 1)) {
    return std::nullopt;
  }
  std::optional<Magnitudes> range;
  if (weights->dtype() == DType::Float16) {
    range = channelPeaks(*weights, weightAxis);
    range->most = std::max(range->most, Magnitudes::of(bias).most);
  }
  return Layer{&node,
               rewriter[node.input(1)],
               rewriter[node.input(2)],
               isProduct ? rewriter.source().value(node.output()).type.shape.value().size() - 1 : 1,
               weightAxis,
               rewriter.uses().onlyReader(node.input(1)) != kNoNode && !halvesOf(*weights),
               range};
}

/// Whether a constant varies along nothing but one axis of `result`, and does not stretch it.
bool variesOnlyAlong(const Shape& constant, const Dims& result, size_t channels) {
  if (constant.size() > result.size()) return false;
  for (size_t axis = 0; axis < constant.size(); ++axis) {
    const bool isChannels = axis + result.size() - constant.size() == channels;
    if (constant[axis] != 1 && !(isChannels && result[channels] == constant[axis])) return false;
  }
  return true;
}

class AffineFolder {
 public:
  explicit AffineFolder(NearMisses* report) : report_(report) {}

  Values visit(Rewriter& rewriter, const Node& node) {
    if (std::optional<Layer> layer = asLayer(rewriter, node))
      layers_.emplace(node.output(), *layer);
    if (node.is("BatchNormalization")) return absorbBatchNorm(rewriter, node);

    const std::optional<AffineStep> step =
        std::ranges::any_of(node.inputs, [&](ValueId id) { return layers_.contains(id); })
            ? asAffineStep(rewriter.source(), node)
            : std::nullopt;
    if (!step) return {};
    // A batch norm expands to a scale for each channel. Any other step is seldom meant to be
    // folded.
    const auto decline = [&](const char* reason) {
      if (step->scales() && step->scale.size() > 1)
        reportNearMiss(report_, "Scale into weights", node, reason);
      return Values();
    };
    const Layer* layer = layerBefore(rewriter, step->input);
    if (layer == nullptr) return decline("the result before the scale is also needed elsewhere");
    if (step->scales() && !layer->mayScaleWeights)
      return decline("the weights are shared, or are kept in float16");
    if (!variesOnlyAlong(step->scale.shape(), rewriter[step->input].shape(), layer->resultAxis)) {
      return decline("the scale is not by output channel");
    }
    const std::optional<Layer> scaled =
        rescaled(*layer, Magnitudes::of(&step->scale), Magnitudes::of(&step->shift).most);
    if (!scaled) return decline("the weights would leave the range of float16");
    const auto vector = [&](const Tensor& values, bool matters) {
      return matters
                 ? step->constant(rewriter.builder(), values, {static_cast<int64_t>(values.size())})
                 : Value();
    };
    return absorb(rewriter, node, *scaled, vector(step->scale, step->scales()),
                  vector(step->shift, step->shifts()));
  }

 private:
  const Layer* layerBefore(const Rewriter& rewriter, ValueId value) const {
    const auto layer = layers_.find(value);
    return layer != layers_.end() && rewriter.uses().onlyReader(value) != kNoNode ? &layer->second
                                                                                  : nullptr;
  }

  Values absorbBatchNorm(Rewriter& rewriter, const Node& node) {
    const Layer* layer = layerBefore(rewriter, node.input(0));
    const bool constant = std::ranges::all_of(std::span(node.inputs).subspan(1), [&](ValueId id) {
      return rewriter.constant(id) != nullptr;
    });
    if (layer == nullptr || layer->resultAxis != 1 || !layer->mayScaleWeights || !constant ||
        node.attributes.flag("training_mode")) {
      return {};
    }
    const Tensor& scales = *rewriter.constant(node.input(1));
    const Tensor& variances = *rewriter.constant(node.input(4));
    Magnitudes gain;
    for (size_t i = 0; i < scales.size(); ++i) {
      gain.add(scales.doubleAt(i) /
               std::sqrt(variances.doubleAt(i) + node.attributes.real("epsilon")));
    }
    const auto largest = [&](size_t i) {
      return Magnitudes::of(rewriter.constant(node.input(i))).most;
    };
    const std::optional<Layer> scaled = rescaled(*layer, gain, largest(2) + largest(3) * gain.most);
    if (!scaled) return {};

    const DType dtype = layer->weights.dtype();
    const auto operand = [&](size_t i) {
      return cast(rewriter[node.inputs[i]], isHalfFloat(dtype) ? DType::Float32 : dtype);
    };
    const Value scale = operand(1) / sqrt(operand(4) + node.attributes.real("epsilon"));
    return absorb(rewriter, node, *scaled, cast(scale, dtype),
                  cast(operand(2) - operand(3) * scale, dtype));
  }

  Values absorb(Rewriter& rewriter, const Node& node, Layer layer, Value scale, Value shift) {
    Builder& builder = rewriter.builder();
    const Node& product = *layer.node;
    // A MatMul has no bias of its own, so its first shift is where it belongs already.
    const bool unchanged = product.is("MatMul") && !scale && !layer.bias;
    if (scale) {
      const auto trailing = static_cast<int64_t>(layer.weights.rank() - layer.weightAxis);
      const Value unscaled = layer.weights;
      layer.weights = unscaled * unsqueeze(scale, sequence(1, trailing));
      // The name moves, since no two values may have it.
      builder.passOnName(layer.weights, unscaled.info().name);
      builder.passOnName(unscaled, "");
      if (layer.bias) layer.bias = layer.bias * scale;
    }
    if (shift) {
      const Dim& channels = layer.weights.shape()[layer.weightAxis];
      if (shift.dim(0) != channels && !unchanged) shift = expand(shift, {channels.value()});
      layer.bias = layer.bias ? layer.bias + shift : shift;
    }
    layers_.emplace(node.output(), layer);
    if (unchanged && !node.is("BatchNormalization")) return {};

    const Value input = rewriter[product.inputs[0]];
    if (!product.is("MatMul")) return builder.addCopy(product, {input, layer.weights, layer.bias});
    const Value result = builder.addCopy(product, {input, layer.weights})[0];
    return {layer.bias ? result + layer.bias : result};
  }

  NearMisses* report_;
  /// By the value that is now the layer's result.
  std::unordered_map<ValueId, Layer> layers_;
};

}  // namespace

Graph foldAffineIntoWeights(Graph graph, NearMisses* report) {
  const auto mayBeAbsorbed = [&](const Node& node) {
    const auto isLayers = [&](ValueId id) { return mayBeLayer(producerOf(graph, id)); };
    return std::ranges::any_of(node.inputs, isLayers) &&
           (node.is("BatchNormalization") || asAffineStep(graph, node));
  };
  if (std::ranges::none_of(graph.nodes(), mayBeAbsorbed)) return graph;
  AffineFolder folder(report);
  return rewrite(std::move(graph), [&](Rewriter& rewriter, const Node& node) {
    return folder.visit(rewriter, node);
  });
}

}  // namespace heddle
