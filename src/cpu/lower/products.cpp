#include "cpu/lower/products.h"

#include <algorithm>

#include "cpu/lower/quantized.h"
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
  call.setShape(
      ops::channelsLast(kRule(call, planar ? call.shape() : ops::channelsFirst(call.shape()))));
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
  return node.is(kStridedMatMul) || node.is(kChannelsLastConv) ||
         node.is(kChannelsLastConvTranspose);
}

Values lowerConvolution(Rewriter& rewriter, const Node& node) {
  static const OpRef kConv = makeProduct(kChannelsLastConv, channelsLastShape<ops::convShape>);
  static const OpRef kConvTranspose =
      makeProduct(kChannelsLastConvTranspose, channelsLastShape<ops::convTransposeShape>);
  Values inputs = rewriter.inputsOf(node);
  const Ints axes = allAxes(inputs[0].rank());
  inputs[0] = transpose(inputs[0], ops::channelsLast(axes));
  const OpRef& op = node.is("Conv") ? kConv : kConvTranspose;
  return {
      transpose(rewriter.builder().add(op, inputs, node.attributes)[0], ops::channelsFirst(axes))};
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
  x = absorbPadding(x, 1, attributes);
  const Node* producer = x.producer("Transpose");
  const Ints axes = allAxes(x.rank());
  if (producer != nullptr && permutationOf(*producer, axes.size()) == ops::channelsLast(axes) &&
      copiesPatches(attributes, inputs[1].shape())) {
    x = absorbPadding(x.operand(), 2, attributes);
    attributes.set(kPlanarInput, 1);
  }
  if (x == rewriter[node.input(0)]) return {};
  return rewriter.builder().add(node.op, inputs, attributes);
}

Values fuseIntoProduct(Rewriter& rewriter, const Node& node) {
  if (!isTunable(rewriter.source(), node)) return {};
  if (node.is("MatMul")) return absorbTransposes(rewriter, node);
  if (node.is(kChannelsLastConv)) return absorbInputSteps(rewriter, node);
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
