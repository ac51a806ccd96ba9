#include "quantize/operators.h"

#include <cmath>

#include "graph/expressions.h"
#include "ops/quantized/quantization.h"
#include "passes/core/rewriter.h"

namespace heddle::quantizing {
namespace {

/// Rewrites one graph, without its bodies.
class Restater {
 public:
  Restater(Graph graph, Weights& weights)
      : rewriter_(std::move(graph), Visits::AllNodes), weights_(weights) {}

  Graph run() {
    return rewriter_.run([&](Rewriter&, const Node& node) { return visit(node); });
  }

 private:
  Values visit(const Node& node) {
    if (hasSubgraph(node)) return {};
    Values operands = rewriter_.inputsOf(node);
    for (size_t i = 0; i < operands.size(); ++i) {
      const Weight* weight = weights_.find(rewriter_.source(), node.inputs[i]);
      if (weight == nullptr) continue;
      const Weight& kept = weight->twin != nullptr ? *weight->twin : *weight;
      if (kept.form != Form::Float16) continue;
      operands[i] = cast(stored(kept, kept.encoded.elements, "float16"), DType::Float32);
      if (weight->twin != nullptr) operands[i] = transpose(operands[i], {1, 0});
    }
    const auto [weight, role] = weights_.integerUseBy(rewriter_.source(), node);
    if (role == kFactor) return {multiply(node, operands, *weight)};
    if (role == kTable) return {lookUp(operands[1], *weight)};
    if (role == kFilters) dequantizeFilters(operands, *weight);
    return rewriter_.copy(node, operands);
  }

  /// A part of an encoded weight, as one constant for all its readers. It may be omitted.
  Value stored(const Weight& weight, const Tensor& part, const char* suffix) {
    if (!part) return {};
    for (const Value value : stored_) {
      if (value.info().constant.data() == part.data()) return value;
    }
    const Value value = stored_.emplace_back(rewriter_.builder().constant(part));
    rewriter_.builder().passOnName(value, text(weight.name, ".", suffix));
    return value;
  }

  Value integersOf(const Weight& weight) {
    return stored(weight, weight.encoded.elements, "integers");
  }
  Value scalesOf(const Weight& weight) {
    return cast(stored(weight, weight.encoded.scales, "scales"), weight.values.dtype());
  }
  Value zeroPointsOf(const Weight& weight) {
    return stored(weight, weight.encoded.zeroPoints, "zero_points");
  }

  /// A MatMul or a Gemm.
  Value multiply(const Node& node, const Values& operands, const Weight& weight) {
    const Attributes& attributes = node.attributes;
    const Value x =
        attributes.integerOr("transA", 0) != 0 ? emit("Transpose", {operands[0]}) : operands[0];
    const auto times = [&](Value term, const char* factor) {
      return node.is("Gemm") && attributes.real(factor) != 1 ? term * attributes.real(factor)
                                                             : term;
    };
    const Value product = times(
        weight.form == Form::Blocks ? multiplyBlocks(x, weight) : multiplyRows(x, weight), "alpha");
    return operands.size() > 2 && operands[2] ? product + times(operands[2], "beta") : product;
  }

  Value multiplyBlocks(Value x, const Weight& weight) {
    return emit("com.microsoft.MatMulNBits",
                {x, integersOf(weight), scalesOf(weight), zeroPointsOf(weight)},
                {{"K", weight.depth()},
                 {"N", weight.channels()},
                 {"bits", weight.bits},
                 {"block_size", weight.blockSize},
                 {"accuracy_level", weight.roundsActivations ? ops::kInt8AccuracyLevel : 0}});
  }

  /// Rounds each row to bytes with a step of its own, and multiplies those. A row is `low + step *
  /// bytes`, since norms and activations give outliers of one sign. That costs a second term. The
  /// heads of attention, which a Reshape has joined, have none, so their rows are centred on zero.
  Value multiplyRows(Value x, const Weight& weight) {
    Builder& builder = x.builder();
    const bool isCentred = x.producer("Reshape") != nullptr && weight.depth() == weight.channels();
    if (weight.encoded.smoothing) x = x * stored(weight, weight.encoded.smoothing, "smoothing");
    const Value lastAxis = builder.ints({-1});
    const Value low = emit("ReduceMin", {x, lastAxis});
    const Value high = emit("ReduceMax", {x, lastAxis});
    const Value step = maximum(isCentred ? maximum(high, -low) / 127 : (high - low) / 255, 1e-30);
    const Value zeroPoint = builder.scalar(DType::Uint8, isCentred ? 128 : 0);
    const Value bytes = emit("QuantizeLinear", {(isCentred ? x : x - low) / step,
                                                builder.scalar(x.dtype(), 1), zeroPoint});
    const Value sums = emit("MatMulInteger", {bytes, integersOf(weight), zeroPoint});
    const Value product = cast(sums, x.dtype()) * scalesOf(weight) * step;
    return isCentred ? product : product + low * stored(weight, weight.encoded.sums, "sums");
  }

  /// A table may be a factor too, so it is stored as MatMulNBits wants it.
  Value lookUp(Value indices, const Weight& weight) {
    const Value rows =
        emit("com.microsoft.GatherBlockQuantized",
             {reshape(integersOf(weight), {weight.channels(), -1}), indices, scalesOf(weight)},
             {{"bits", weight.bits}, {"block_size", weight.blockSize}});
    return weight.depth() % weight.blockSize == 0 ? rows : slice(rows, -1, 0, weight.depth());
  }

  void dequantizeFilters(Values& operands, const Weight& weight) {
    operands[1] = emit("DequantizeLinear",
                       {integersOf(weight), scalesOf(weight), zeroPointsOf(weight)}, {{"axis", 0}});
    if (operands.size() < 3 || !operands[2] || operands[0].producer("DequantizeLinear") == nullptr)
      return;

    // A convolution on integers adds its bias to the sums, as int32 in their scale.
    const Tensor& bias = operands[2].info().constant;
    if (bias.size() != weight.channels()) return;
    const double inputScale = operands[0].operand(1).info().constant.doubleAt(0);
    const Tensor scales = weight.encoded.scales.clone();
    const Tensor integers = Tensor::allocate(DType::Int32, bias.shape());
    for (size_t i = 0; i < bias.size(); ++i) {
      const float scale = scales.data<float>()[i] *= static_cast<float>(inputScale);
      const double integer = std::nearbyint(bias.doubleAt(i) / scale);
      if (!(std::abs(integer) < 0x1p30)) return;
      integers.data<int32_t>()[i] = static_cast<int32_t>(integer);
    }
    Builder& builder = rewriter_.builder();
    operands[2] = emit("DequantizeLinear", {builder.constant(integers), builder.constant(scales)},
                       {{"axis", 0}});
  }

  Rewriter rewriter_;
  Weights& weights_;
  Values stored_;
};

}  // namespace

Graph useEncodedWeights(Graph graph, Weights& weights) {
  return applyEverywhere(std::move(graph), [&](Graph part) {
    // Products of the same rows each round them, and widen the same scales.
    return mergeDuplicates(Restater(std::move(part), weights).run());
  });
}

}  // namespace heddle::quantizing
