// A quantised network rounds to bytes and widens them again after nearly every operator. As steps,
// those would take most of its dispatches. So each quantised activation gets a *stand-in*: the same
// integers as float32, computed by elementwise nodes that fuse with their neighbours. Readers take
// the stand-in where they can, and bytes that nothing reads any more are left behind.
#include "webgpu/lower/quantized.h"

#include <map>

#include "base/limits.h"
#include "graph/expressions.h"
#include "passes/layout/permutation.h"
#include "passes/recognize/quantized_forms.h"
#include "webgpu/lower/byte_ops.h"
#include "webgpu/lower/lowered_ops.h"
#include "webgpu/planners/windows.h"

namespace heddle::webgpu {
namespace {

/// A vector that runs along an axis with so many after it. Any other operand stays as it is.
Value beforeAxes(Value operand, size_t count) {
  if (!operand || operand.rank() != 1) return operand;
  return unsqueeze(operand, sequence(1, static_cast<int64_t>(count) + 1));
}

double leastOf(DType bytes) { return bytes == DType::Int8 ? -128 : 0; }

/// What QuantizeLinear gives, as float32. A NaN becomes the least, as it does there.
Value quantizeAsFloats(Value x, Value scale, Value zeroPoint, DType dtype) {
  const double least = leastOf(dtype);
  const auto bound = [&](double value) { return x.builder().scalar(DType::Float32, value); };
  Value steps = emit("Round", {x / scale});
  // An integer has no negative zero.
  steps = zeroPoint ? steps + cast(zeroPoint, DType::Float32) : where(equal(steps, 0), 0, steps);
  const Value bounded = emit("Clip", {steps, bound(least), bound(least + 255)});
  return where(emit("IsNaN", {steps}), least, bounded);
}

Value multiplyBytes(QuantizedFactors factors) {
  Ints vectorAxes;
  if (factors.left.rank() == 1) {
    factors.left = unsqueeze(factors.left, {0});
    vectorAxes.push_back(-2);
  }
  if (factors.right.rank() == 1) {
    factors.right = unsqueeze(factors.right, {1});
    vectorAxes.push_back(-1);
  }
  const Values operands{factors.left, transposeMatrices(factors.right),
                        beforeAxes(factors.leftZero, 1), factors.rightZero};
  const Value sums = operands[0].builder().add(byteMatMulOp(), operands, {{"to", DType::Int32}})[0];
  return vectorAxes.empty() ? sums : squeeze(sums, vectorAxes);
}

/// Packing the weights pays only if it `folds`.
Value convolveBytes(Value image, const QuantizedFactors& factors, Attributes attributes,
                    bool folds) {
  const Tensor& weights = factors.right.info().constant;
  const bool packs = folds && weights && weights.size() > 0 && weights.dim(1) % 4 == 0;
  attributes.set("from", factors.left.dtype()).set("to", DType::Int32).set("packed", packs);
  const Values operands{image, packs ? packedFilters(factors.right) : factors.right,
                        asScalar(factors.leftZero),
                        beforeAxes(factors.rightZero, image.rank() - 2)};
  return image.builder().add(byteConvOp(), operands, attributes)[0];
}

/// Whether each filter reads one channel, with so few taps that float32 holds its sums exactly. A
/// word of four channels would be mostly idle there, and depthwise floats have a shader of their
/// own.
bool isExactInFloats(Value weights) {
  constexpr int64_t kMostTaps = (1 << 24) / (255 * 255);
  // Folding would not widen larger ones, so each run would have to.
  const bool folds = weights.info().constant.size() <= kFreeResultBytes / sizeof(float);
  return weights.dim(1) == 1 && (folds || !weights.info().isConstant()) &&
         product(std::span(weights.shape()).subspan(2)).upperBound() <= kMostTaps;
}

/// They and their zero points are cast as vectors, which folding widens. It would keep tensors of
/// more axes as bytes.
Value filtersAsFloats(const QuantizedFactors& factors) {
  const Value weights = factors.right;
  const Value floats = reshape(cast(reshape(weights, {-1}), DType::Float32), {shapeOf(weights)});
  if (!factors.rightZero) return floats;
  return floats - beforeAxes(cast(factors.rightZero, DType::Float32), weights.rank() - 1);
}

bool givesSums(Value value) {
  const Node* node = value.producer();
  return node != nullptr && (node->op == byteMatMulOp() || node->op == byteConvOp());
}

/// The product that gave `sums`, with another offset and dtype.
Value amended(Value sums, Value offset, DType to) {
  const Node product = *sums.producer();
  Values operands;
  for (size_t i = 0; i < kSumOffset; ++i) operands.push_back(sums.operand(i));
  operands.push_back(offset);
  sums.builder().setNodeName(product.name);
  return sums.builder().add(product.op, operands, Attributes(product.attributes).set("to", to))[0];
}

class QuantizedLowering {
 public:
  QuantizedLowering(Rewriter& rewriter, bool optimize, NearMisses* report)
      : rewriter_(rewriter), optimize_(optimize), report_(report) {}

  Values visit(const Node& node) {
    if (const Value sums = lowerProduct(node)) return {sums};
    if (!optimize_) return {};
    if (picksElements(node)) return pickFromStandIns(node);
    using Self = QuantizedLowering;
    for (const auto rule : {&Self::quantize, &Self::dequantize, &Self::recognizeProduct,
                            &Self::addOffset, &Self::widen, &Self::scaleTwice}) {
      if (const Value result = (this->*rule)(node)) return {result};
    }
    return {};
  }

 private:
  Value input(const Node& node, size_t index) { return rewriter_[node.input(index)]; }

  Value standInOf(Value integers) const {
    const auto found = standIns_.find(integers.id());
    return found != standIns_.end() ? found->second : Value();
  }

  Value withStandIn(Value integers, Value standIn) {
    standIns_[integers.id()] = standIn;
    return integers;
  }

  Value asFloats(Value integers) {
    if (const Value standIn = standInOf(integers)) return standIn;
    if (!givesSums(integers)) return cast(integers, DType::Float32);
    return amended(integers, integers.operand(kSumOffset), DType::Float32);
  }

  /// The int32 sums of a convolution or a matrix product, omitted if no shader takes it.
  Value sumsOf(const Node& node, QuantizedFactors factors) {
    if (node.resolution == Resolution::Static) factors.rightZero = unlessZero(factors.rightZero);
    if (node.op->name.starts_with("MatMul")) return multiplyBytes(factors);
    if (factors.left.rank() > 2 + kMaxSpatialAxes) return {};
    if (optimize_ && isExactInFloats(factors.right)) {
      const Value image = lessZeroPoint(asFloats(factors.left), asScalar(factors.leftZero));
      const Value sums = emit("Conv", {image, filtersAsFloats(factors)}, node.attributes);
      return withStandIn(cast(sums, DType::Int32), sums);
    }
    const Value standIn = standInOf(factors.left);
    return convolveBytes(standIn ? standIn : factors.left, factors, node.attributes, optimize_);
  }

  // Each rule gives what replaces a node of its kind, and is omitted for any other.

  Value lowerProduct(const Node& node) {
    if (!node.is("MatMulInteger") && !node.is("ConvInteger")) return {};
    return sumsOf(node, {input(node, 0), input(node, 1), input(node, 2), input(node, 3)});
  }

  Value recognizeProduct(const Node& node) {
    const std::optional<QuantizedFactors> factors = quantizedFactorsOf(rewriter_, node, report_);
    const Value sums = factors ? sumsOf(node, *factors) : Value();
    if (!sums) return {};
    const auto perChannel = [&](Value vector) {
      return node.is("Conv") ? beforeAxes(vector, sums.rank() - 2) : vector;
    };
    const Value product = asFloats(sums) * perChannel(factors.value().scale);
    return input(node, 2) ? product + perChannel(input(node, 2)) : product;
  }

  Value quantize(const Node& node) {
    if (!convertsWholeTensor(rewriter_.source(), &node, "QuantizeLinear")) return {};
    const Value bytes = rewriter_.copy(node)[0];
    return withStandIn(bytes, quantizeAsFloats(input(node, 0), asScalar(input(node, 1)),
                                               asScalar(input(node, 2)), bytes.dtype()));
  }

  Value dequantize(const Node& node) {
    if (!convertsWholeTensor(rewriter_.source(), &node, "DequantizeLinear")) {
      return dequantizedBias(rewriter_, node);
    }
    const Value integers = standInOf(input(node, 0));
    if (!integers) return {};
    return lessZeroPoint(integers, asScalar(input(node, 2))) * asScalar(input(node, 1));
  }

  /// Whether the node's first operand is a product's sums, which nothing else reads.
  bool continuesSums(const Node& node) {
    const Value sums = input(node, 0);
    return sums.dtype() == DType::Int32 && rewriter_.uses().onlyReader(node.input(0)) != kNoNode &&
           (givesSums(sums) || standInOf(sums));
  }

  /// The integer bias of a product.
  Value addOffset(const Node& node) {
    const auto shapeOf = [&](ValueId id) { return rewriter_.source().value(id).type.shape; };
    if (!node.is("Add") || !continuesSums(node) || node.resolution != Resolution::Static ||
        shapeOf(node.output()) != shapeOf(node.input(0))) {
      return {};
    }
    const Value sums = input(node, 0);
    const Value offset = input(node, 1);
    if (const Value standIn = standInOf(sums)) {
      return withStandIn(sums + offset, standIn + cast(offset, DType::Float32));
    }
    return sums.operand(kSumOffset) ? Value() : amended(sums, offset, DType::Int32);
  }

  Value widen(const Node& node) {
    if (!node.is("Cast") || node.attributes.dtype("to") != DType::Float32) return {};
    return continuesSums(node) ? asFloats(input(node, 0)) : Value();
  }

  /// A dynamic product is scaled by the activations' scale times the weights'. That would be a
  /// dispatch of its own, so the epilogue multiplies by one and then by the other.
  Value scaleTwice(const Node& node) {
    if (!node.is("Mul")) return {};
    const Value scale = input(node, 1);
    if (scale.producer("Mul") == nullptr ||
        scale.operand(0).producer("DynamicQuantizeLinear") == nullptr)
      return {};
    return input(node, 0) * scale.operand(0) * scale.operand(1);
  }

  /// Gives stand-ins to the results of a node whose bytes all have them.
  Values pickFromStandIns(const Node& node) {
    Values operands = rewriter_.inputsOf(node);
    const DType dtype = operands[0].dtype();
    if (!isByte(dtype)) return {};
    for (Value& operand : operands) {
      if (!operand || operand.dtype() != dtype) continue;
      operand = standInOf(operand);
      if (!operand) return {};
    }
    Values picked = rewriter_.copy(node, operands);
    // Shape and Size give the same for either.
    if (picked[0].dtype() != DType::Float32) return picked;
    // A window that lies wholly in the padding gives the least of its dtype.
    if (node.is("MaxPool")) picked[0] = maximum(picked[0], leastOf(dtype));
    // Bytes can be moved by a shader, but neither pooled nor resized.
    const bool needsFloats = node.is("MaxPool") || node.is("Resize");
    const Values results = needsFloats ? Values{cast(picked[0], dtype)} : rewriter_.copy(node);
    for (size_t i = 0; i < results.size(); ++i) withStandIn(results[i], picked[i]);
    return results;
  }

  Rewriter& rewriter_;
  bool optimize_;
  NearMisses* report_;
  /// By the integers in the new graph.
  std::map<ValueId, Value> standIns_;
};

}  // namespace

Graph lowerQuantized(Graph graph, bool optimize, NearMisses* report) {
  if (!hasQuantizedNodes(graph)) return graph;
  Rewriter rewriter(std::move(graph));
  QuantizedLowering lowering(rewriter, optimize, report);
  return rewriter.run([&](Rewriter&, const Node& node) { return lowering.visit(node); });
}

}  // namespace heddle::webgpu
