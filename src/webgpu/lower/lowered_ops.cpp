#include "webgpu/lower/lowered_ops.h"

#include "graph/expressions.h"
#include "ops/nn/conv.h"
#include "ops/nn/fused_attention.h"

namespace heddle::webgpu {
namespace {

/// Exchanges the two inner axes of weights that are seen as [the rest, outer, inner].
Value exchangeInnerAxes(Value weights, int64_t outer, int64_t inner) {
  const Shape shape = toInts(weights.shape()).value();
  const Value exchanged = transpose(reshape(weights, {-1, outer, inner}), {0, 2, 1});
  return reshape(exchanged, {weights.builder().ints(shape)});
}

int64_t tapsOf(Value weights) { return product(std::span(weights.shape()).subspan(2)).value(); }

Values expandPackedConv(Expansion& call) {
  return {emit("Conv", {call[0], unpackedFilters(call[1]), call[2]}, call.attributes)};
}

void productShape(ShapeCall& call) {
  Dims shape = call.shape();
  shape.back() = call.attributes.has("N") ? call.attributes.integer("N") : call.dim(1, 1);
  if (call.attributes.has("gate")) shape.back() = floorDiv(shape.back(), 2);
  call.setShape(shape);
}

Value productBeforeGate(Expansion& call) {
  if (call.attributes.has("N") && !call.attributes.has("K")) {
    return emit("com.microsoft.DynamicQuantizeMatMul",
                {call[0], transpose(call[1], {1, 0}), call[2], call[3]});
  }
  return emit(call.attributes.has("K") ? "com.microsoft.MatMulNBits" : "MatMul", call.inputs(),
              Attributes(call.attributes).erase("gate"));
}

Values expandProduct(Expansion& call) {
  const Value pairs = productBeforeGate(call);
  if (!call.attributes.has("gate")) return {pairs};
  const Value gate = slice(pairs, -1, 0, dimOf(pairs, -1), 2);
  const std::string& function = call.attributes.string("gate");
  const Value gated =
      function == "Silu"
          ? gate * sigmoid(gate)
          : emit("Gelu", {gate}, {{"approximate", function == "Gelu" ? "none" : "tanh"}});
  return {gated * slice(pairs, -1, 1, dimOf(pairs, -1), 2)};
}

OpRef productOp(std::string_view name, std::string_view signature) {
  return makeOp({.name = std::string(name),
                 .signature = signature,
                 .attributes = "*",
                 .traits = kDequantizes,
                 .shape = productShape,
                 .expand = expandProduct});
}

void rotateColumnsShape(ShapeCall& call) {
  const Dims tokens{call.dim(0, 0), call.dim(0, 1)};
  for (const size_t table : {1, 2}) {
    const size_t rows = call.has(3) ? 3 : table;
    call.expectBroadcastsTo({call.dim(rows, 0), call.dim(rows, 1)}, tokens);
  }
  call.setShape({tokens[0], tokens[1], call.attributes.integer("width")});
}

Values expandRotateColumns(Expansion& call) {
  const int64_t first = call.attributes.integer("first");
  const Value columns = slice(call[0], 2, first, first + call.attributes.integer("width"));
  return {emit("RotaryEmbedding", {columns, call[1], call[2], call[3]},
               Attributes(call.attributes).erase("first").erase("width"))};
}

void cachesShape(ShapeCall& call) {
  for (const size_t cache : {0, 1})
    call.setShape(ops::appendedShape(call, cache * kSecondCache), cache);
}

Values expandCaches(Expansion& call) {
  Values caches;
  for (const size_t first : {size_t{0}, kSecondCache}) {
    Attributes views;
    for (const size_t input : {ops::kPast, ops::kFresh}) {
      ops::HeadView::of(call.attributes, first + input).storeIn(views, input);
    }
    caches.push_back(ops::appendToCache({call[first + ops::kPast], call[first + ops::kFresh],
                                         call[ops::kFreshStarts], call[ops::kTotalLength]},
                                        views));
  }
  return caches;
}

}  // namespace

Value packedFilters(Value weights) { return exchangeInnerAxes(weights, 4, tapsOf(weights)); }
Value unpackedFilters(Value weights) { return exchangeInnerAxes(weights, tapsOf(weights), 4); }

Value packedConv(Values operands, const Attributes& attributes) {
  static const OpRef kOp =
      makeOp({.name = std::string(kPackedConv),
              .signature = "X:F, W:F, B?:F -> Y:F",
              .attributes = "*",
              .shape = [](ShapeCall& call) { call.setShape(ops::convShape(call, call.shape())); },
              .expand = expandPackedConv});
  operands[1] = packedFilters(operands[1]);
  return operands[0].builder().add(kOp, operands, attributes)[0];
}

Value gatedProduct(const Values& operands, const Attributes& attributes) {
  static const OpRef kOfFloats = productOp(kGatedMatMul, "A:F, B:F -> Y:F");
  static const OpRef kOfBlocks = productOp(
      kGatedMatMulNBits, "A:F, B:uint8, scales:F, zero_points?:N, g_idx?:int32, bias?:F -> Y:F");
  return operands[0].builder().add(attributes.has("N") ? kOfBlocks : kOfFloats, operands,
                                   attributes)[0];
}

Value dynamicProduct(const Values& operands, const Attributes& attributes) {
  constexpr std::string_view kSignature = "A:F, B:I, scales:F, zero_points?:I -> Y:F";
  static const OpRef kPlain = productOp(kDynamicProduct, kSignature);
  static const OpRef kGated = productOp(kGatedDynamicProduct, kSignature);
  Values packed = operands;
  packed[1] = transpose(operands[1], {1, 0});
  return operands[0].builder().add(attributes.has("gate") ? kGated : kPlain, packed,
                                   Attributes(attributes).set("N", packed[1].dim(0).value()))[0];
}

Value rotateColumns(const Values& operands, const Attributes& attributes) {
  static const OpRef kOp =
      makeOp({.name = std::string(kRotateColumns),
              .signature = "X:F, cos_cache:F, sin_cache:F, position_ids?:int64 -> Y:F",
              .attributes = "*",
              .shape = rotateColumnsShape,
              .expand = expandRotateColumns});
  return operands[0].builder().add(kOp, operands, attributes)[0];
}

Values appendToCaches(const Values& operands, const Attributes& attributes) {
  static const OpRef kOp =
      makeOp({.name = std::string(kAppendToCaches),
              .signature = "past:F, fresh:F, starts?:int64, total?:int64, second_past?:F, "
                           "second_fresh?:F -> present:F, second_present:F",
              .attributes = "*",
              .shape = cachesShape,
              .expand = expandCaches});
  return operands[0].builder().add(kOp, operands, attributes);
}

}  // namespace heddle::webgpu
