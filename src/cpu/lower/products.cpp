#include "cpu/lower/products.h"

#include <algorithm>

#include "cpu/lower/quantized.h"
#include "cpu/micro/conv/depthwise.h"
#include "cpu/micro/gemm.h"
#include "cpu/quantized/integer_epilogue.h"
#include "graph/expressions.h"
#include "ops/math/matmul.h"
#include "ops/nn/channels.h"
#include "ops/nn/conv.h"
#include "passes/core/rewriter.h"
#include "passes/fuse/absorb_padding.h"
#include "passes/layout/permutation.h"

namespace heddle::cpu {
namespace {

OpRef makeProduct(std::string_view name, void (*shape)(ShapeCall&)) {
  return makeOp({.name = std::string(name),
                 .signature = "X:F, W:F, bias?:F, residual?:F, terms*:any -> Y:F",
                 .attributes = "*",
                 .shape = shape});
}

template <Dims (*kRule)(OpCall&, const Dims&)>
void channelsLastShape(ShapeCall& call) {
  const bool planar = call.attributes.has(kPlanarInput);
  const Dims shape = kRule(call, planar ? call.shape() : ops::channelsFirst(call.shape()));
  call.setShape(call.attributes.has(kPlanarOutput) ? shape : ops::channelsLast(shape));
}

/// Whether the node is float32 arithmetic.
bool isTunable(const Graph& graph, const Node& node) {
  return node.input(0) != kNoValue && graph.value(node.input(0)).type.dtype == DType::Float32;
}

bool isTunableConvolution(const Graph& graph, const Node& node) {
  return (node.is("Conv") || node.is("ConvTranspose")) && isTunable(graph, node);
}

bool hasEpilogue(const Node& node) {
  if (isIntegerProduct(node)) return node.attributes.dtype("to") == DType::Float32;
  if (node.attributes.has(kAlongLines)) return false;
  return node.is(kStridedMatMul) || node.is(kChannelsLastConv) ||
         node.is(kChannelsLastConvTranspose);
}

/// Shorter lines do not repay work along them.
constexpr int64_t kFewestPixels = 16;

/// Whether the outputs of a group would leave a panel partly empty, and lines fill vectors better.
bool runsAlongLines(const Values& inputs, const Attributes& attributes, bool transposed) {
  // A line is copied with all that lies between its taps.
  constexpr int64_t kLargestDilation = 16;
  // With more weights for each tap, the copy pays only if several taps and few outputs share it.
  constexpr int64_t kFewWeights = 256;
  constexpr int64_t kFewOutputs = 4;
  const std::optional<Shape> weights = inputs[1].type().fixedShape();
  if (!weights || std::ranges::count(*weights, 0) > 0) return false;
  const int64_t groups = attributes.integer("group");
  const int64_t outputs = transposed ? (*weights)[1] : (*weights)[0] / groups;
  const bool isDepthwise =
      groups >= int64_t{kDepthwiseBundle} && (*weights)[0] == groups && (*weights)[1] == 1;
  const bool repaysCopy = (*weights)[0] / groups * (*weights)[1] <= kFewWeights ||
                          (outputs <= kFewOutputs && weights->back() > 1);
  size_t axis = inputs[0].rank() - 2;
  while (axis > 1 && inputs[0].shape()[axis] == 1) --axis;
  const Ints strides = transposed ? Ints() : attributes.intsOr("strides", {});
  const int64_t line =
      inputs[0].shape()[axis].upperBound() / (strides.empty() ? 1 : strides[axis - 1]);
  return outputs < int64_t{kPanelWidth} && !isDepthwise && repaysCopy && line >= kFewestPixels &&
         std::ranges::all_of(
             attributes.intsOr("dilations", {}),
             [](int64_t dilation) { return dilation <= kLargestDilation; });
}

/// The input and the result have their channels last.
Value convolve(const Values& inputs, Attributes attributes, bool transposed) {
  static const OpRef kConv = makeProduct(kChannelsLastConv, channelsLastShape<ops::convShape>);
  static const OpRef kConvTranspose =
      makeProduct(kChannelsLastConvTranspose, channelsLastShape<ops::convTransposeShape>);
  if (runsAlongLines(inputs, attributes, transposed)) attributes.set(kAlongLines, 1);
  return inputs[0].builder().add(transposed ? kConvTranspose : kConv, inputs, attributes)[0];
}

/// A transposed convolution of one axis, as a plain one with a set of outputs for each phase of the
/// stride. With channels last, those lie in memory as consecutive pixels do. Together they fill
/// panels, and repay Toom-Cook's transforms. Nothing unless each phase has as many taps.
Value convolvePhasesAtOnce(Values inputs, const Attributes& attributes) {
  const std::optional<Shape> weights = inputs[1].type().fixedShape();
  if (!weights || weights->size() != 3 || std::ranges::count(*weights, 0) > 0) return {};
  const auto setting = [&](const char* name, int64_t usual) {
    const Ints values = attributes.intsOr(name, {});
    return values.empty() ? Ints{usual, usual} : values;
  };
  const int64_t stride = setting("strides", 1)[0];
  const Ints pads = setting("pads", 0);
  const int64_t cutAfter = pads[1] - setting("output_padding", 0)[0];
  if (attributes.integer("group") != 1 || setting("dilations", 1)[0] != 1 ||
      (*weights)[2] % stride != 0 || cutAfter < 0 || pads[0] + cutAfter >= (*weights)[2] ||
      attributes.has("output_shape") || attributes.string("auto_pad") != "NOTSET") {
    return {};
  }

  const int64_t outputs = (*weights)[1];
  const int64_t taps = (*weights)[2] / stride;
  const bool mayFilter = taps > 1 && inputs[0].dim(1).upperBound() >= kFewestPixels;
  if (outputs >= int64_t{kPanelWidth} && !mayFilter) return {};
  const Value phases = reshape(inputs[1], {(*weights)[0], outputs, taps, stride});
  const Value reversed = slice(phases, 2, -1, -taps - 1, -1);
  inputs[1] = reshape(transpose(reversed, {3, 1, 0, 2}), {stride * outputs, (*weights)[0], taps});
  if (inputs.size() > Epilogue::kBias && inputs[Epilogue::kBias]) {
    Value& bias = inputs[Epilogue::kBias];
    bias = emit("Tile", {bias, bias.builder().ints({stride})});
  }
  // Whole strides are cut off by padding less, and the rest by a Slice.
  const Ints padding{taps - 1 - pads[0] / stride, taps - 1 - cutAfter / stride};
  const Value wide =
      convolve(inputs, {{"group", 1}, {"auto_pad", "NOTSET"}, {"pads", padding}}, false);
  const Value length = dimOf(wide, 1) * stride;
  const Value whole = reshape(wide, {dimOf(wide, 0), length, outputs});
  if (pads[0] % stride + cutAfter % stride == 0) return whole;
  return slice(whole, 1, pads[0] % stride, length - cutAfter % stride);
}

Values lowerConvolution(Rewriter& rewriter, const Node& node) {
  Values inputs = rewriter.inputsOf(node);
  const Ints axes = allAxes(inputs[0].rank());
  inputs[0] = transpose(inputs[0], ops::channelsLast(axes));
  const bool transposed = node.is("ConvTranspose");
  Value y = transposed ? convolvePhasesAtOnce(inputs, node.attributes) : Value();
  if (!y) y = convolve(inputs, node.attributes, transposed);
  return {transpose(y, ops::channelsFirst(axes))};
}

/// A product in the new graph. Absorbing a node adds the product again, with further operands or
/// attributes. Nothing reads the first copy any more, so it is dropped.
class Product {
 public:
  /// The product that gives a source value, if it has one reader and has not been activated.
  static std::optional<Product> behind(Rewriter& rewriter, ValueId old) {
    if (rewriter.uses().onlyReader(old) == kNoNode) return std::nullopt;
    if (rewriter.source().producer(old) == nullptr) return std::nullopt;
    const Value result = rewriter[old];
    const Node* node = producerOf(result);
    if (node == nullptr || !hasEpilogue(*node) || Epilogue::activates(node->attributes))
      return std::nullopt;
    return Product(*node, result);
  }

  /// The product plus `term`, or nothing if that is neither a bias nor a residual.
  Values plus(Value term) const {
    const Dims& shape = result_.shape();
    if (!term.type().shape || term.rank() == 0 || term.rank() > shape.size()) return {};
    // A vector factor leaves the result without rows or without columns.
    if (inputs_[0].rank() < 2 || inputs_[1].rank() < 2 || term.dim(-1) != shape.back()) return {};

    bool isBias = true;
    const size_t missing = shape.size() - term.rank();
    for (size_t axis = 0; axis + 1 < term.rank(); ++axis) {
      if (term.shape()[axis] == 1) continue;
      if (term.shape()[axis] != shape[missing + axis]) return {};
      isBias = false;
    }

    Values inputs = inputs_;
    if (isBias) {
      const auto leading = static_cast<int64_t>(term.rank()) - 1;
      if (leading > 0) term = squeeze(term, sequence(0, leading));
      Value& bias = inputs[Epilogue::kBias];
      bias = bias ? bias + term : term;
    } else if (!inputs[Epilogue::kResidual] &&
               (node_->is(kStridedMatMul) || term.shape() == shape)) {
      inputs[Epilogue::kResidual] = term;
    } else {
      return {};
    }
    return addAgain(inputs, node_->attributes);
  }

  Values activated(Attributes activation) const {
    for (const auto& [name, value] : node_->attributes) activation.set(name, value);
    return addAgain(inputs_, activation);
  }

 private:
  Product(const Node& node, Value result)
      : node_(&node), result_(result), inputs_(epiloguePosition(node)) {
    for (size_t i = 0; i < inputs_.size(); ++i) inputs_[i] = result.operand(i);
  }

  Values addAgain(const Values& inputs, const Attributes& attributes) const {
    result_.builder().setNodeName(node_->name);
    return result_.builder().add(node_->op, inputs, attributes);
  }

  const Node* node_;
  Value result_;
  Values inputs_;
};

Values absorbTransposes(Rewriter& rewriter, const Node& node) {
  static const OpRef kOp = makeProduct(kStridedMatMul, ops::permutedMatMulShape);
  Values factors = rewriter.inputsOf(node);
  const Attributes attributes = absorbFactorTransposes(factors);
  return rewriter.builder().add(kOp, factors, attributes);
}

/// A Pad may stand on either side of the Transpose that makes the channels last.
Values absorbInputSteps(Rewriter& rewriter, const Node& node) {
  Values inputs = rewriter.inputsOf(node);
  Attributes attributes = node.attributes;
  Value& x = inputs[0];
  const bool pads = node.is(kChannelsLastConv);
  if (pads) x = absorbPadding(x, 1, attributes);
  const Node* producer = x.producer("Transpose");
  const Ints axes = allAxes(x.rank());
  if (producer != nullptr && permutationOf(*producer, axes.size()) == ops::channelsLast(axes) &&
      (attributes.has(kAlongLines) || copiesPatches(attributes, inputs[1].shape()))) {
    x = pads ? absorbPadding(x.operand(), 2, attributes) : x.operand();
    attributes.set(kPlanarInput, 1);
  }
  if (x == rewriter[node.input(0)]) return {};
  return rewriter.builder().add(node.op, inputs, attributes);
}

/// A convolution along lines writes either layout.
Values absorbOutputTranspose(Rewriter& rewriter, const Node& node) {
  const Value y = rewriter[node.input(0)];
  const Node* conv = producerOf(y);
  if (conv == nullptr || !conv->attributes.has(kAlongLines) ||
      conv->attributes.has(kPlanarOutput) || rewriter.uses().onlyReader(node.input(0)) == kNoNode ||
      permutationOf(node, y.rank()) != ops::channelsFirst(allAxes(y.rank()))) {
    return {};
  }
  Attributes attributes = conv->attributes;
  rewriter.builder().setNodeName(conv->name);
  return rewriter.builder().add(conv->op, {y.operand(0), y.operand(1), y.operand(Epilogue::kBias)},
                                attributes.set(kPlanarOutput, 1));
}

Values fuseIntoProduct(Rewriter& rewriter, const Node& node) {
  if (!isTunable(rewriter.source(), node)) return {};
  if (node.is("MatMul")) return absorbTransposes(rewriter, node);
  if (node.is(kChannelsLastConv) || node.attributes.has(kAlongLines)) {
    return absorbInputSteps(rewriter, node);
  }
  if (node.is("Transpose")) return absorbOutputTranspose(rewriter, node);
  if (node.is("Add")) {
    for (size_t side = 0; side < 2; ++side) {
      const std::optional<Product> product = Product::behind(rewriter, node.input(side));
      Values sum = product ? product->plus(rewriter[node.input(1 - side)]) : Values();
      if (!sum.empty()) return sum;
    }
    return {};
  }
  const std::optional<Attributes> activation = Epilogue::attributesFor(rewriter.source(), node);
  if (!activation) return {};
  const std::optional<Product> product = Product::behind(rewriter, node.input(0));
  return product ? product->activated(*activation) : Values();
}

}  // namespace

bool copiesPatches(const Attributes& attributes, const Dims& weights) {
  constexpr int64_t kFewChannels = 16;
  const Ints dilations = attributes.intsOr("dilations", {});
  return attributes.integer("group") == 1 && weights[1].lowerBound() > 0 &&
         weights[1].upperBound() < kFewChannels && weights.back().lowerBound() > 1 &&
         (dilations.empty() || dilations.back() == 1);
}

Graph lowerConvolutions(Graph graph) {
  return rewriteWhere(std::move(graph), isTunableConvolution, lowerConvolution);
}

Graph fuseIntoProducts(Graph graph) { return rewrite(std::move(graph), fuseIntoProduct); }

size_t epiloguePosition(const Node& node) {
  if (!hasEpilogue(node)) return 0;
  return isIntegerProduct(node) ? IntegerEpilogue::kTerms : Epilogue::kProgramOperands;
}

}  // namespace heddle::cpu
