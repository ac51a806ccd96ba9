#include "ops/nn/fused_attention.h"

#include "ops/nn/attention.h"

namespace heddle::ops {
namespace {

Dims seenShape(const ShapeCall& call, size_t input) {
  call.expectRank(input, 4);
  return HeadView::of(call.attributes, input).seenIn(call.shape(input));
}

/// A cache has the dtype of the rows that meet it, or holds float32 ones in float16.
void expectCacheDtype(const ShapeCall& call, size_t cache, size_t rows) {
  const DType held = call.dtype(cache);
  const DType given = call.dtype(rows);
  if (held == given || (held == DType::Float16 && given == DType::Float32)) return;
  fail(ErrorCode::InvalidArgument, "keys and values of ", held, " cannot be used with ", given);
}

void attentionShape(ShapeCall& call) {
  expectCacheDtype(call, kKeys, kQueries);
  Dims shape = seenShape(call, kQueries);
  const Dims values = seenShape(call, kValues);
  shape[0] = broadcastDim(broadcastDim(shape[0], seenShape(call, kKeys)[0]), values[0]);
  shape[3] = values[3];
  if (call.has(kScoreBias)) {
    call.expectRank(kScoreBias, 0, 4);
    Dims bias = call.shape(kScoreBias);
    bias.insert(bias.begin(), 4 - bias.size(), 1);
    for (const size_t axis : {0, 2}) shape[axis] = broadcastDim(shape[axis], bias[axis]);
  }
  call.setShape(HeadView::of(call.attributes, HeadView::kResult).storing(shape));
}

/// Multiplies each head of `x` by the head of `shared` that serves its group. The rows of a group
/// are stacked, so keys and values are never repeated.
Value groupedMatmul(Value x, Value shared) {
  if (x.dim(1) == shared.dim(1) || shared.dim(1) == 1) return matmul(x, shared);
  const Value rows = dimOf(x, 1) / dimOf(shared, 1) * dimOf(x, 2);
  const Value product =
      matmul(reshape(x, {dimOf(x, 0), dimOf(shared, 1), rows, dimOf(x, 3)}), shared);
  return reshape(product, {dimOf(product, 0), shapeOf(x, 1, 3), dimOf(shared, 3)});
}

void expectSame(size_t a, size_t b, const char* what) {
  if (a != b) fail(ErrorCode::ShapeMismatch, what, " differ: ", a, " and ", b);
}

void expectStretches(size_t own, size_t whole, const char* what) {
  if (own != 1) expectSame(own, whole, what);
}

Values expandAppend(Expansion& call) {
  const Value past = call[kPast];
  if (!call[kFreshStarts]) return {concat({past, call[kFresh]}, 2)};
  // Spare room may hold anything, and a weight of zero does not hide a NaN.
  const Value slots = unsqueeze(iota(call.builder, dimOf(past, 2)), {1});
  const Value kept = where(less(slots, unsqueeze(call[kFreshStarts], {1, 2, 3})), past, 0);
  const Value capacity = maximum(dimOf(past, 2), call[kTotalLength]);
  // More runtimes can load this than TensorScatter, which matters to an exported model.
  const Value positions = unsqueeze(call[kFreshStarts], {1, 2, 3}) +
                          unsqueeze(iota(call.builder, dimOf(call[kFresh], 2)), {1});
  return {
      emit("ScatterElements",
           {padTo(kept, 2, capacity, 0), expand(positions, {shapeOf(call[kFresh])}), call[kFresh]},
           {{"axis", 2}})};
}

}  // namespace

Value fusedAttention(const Values& operands, const Attributes& attributes) {
  static const OpRef kOp =
      makeOp({.name = std::string(kFusedAttention),
              .signature = "Q:F, K:F2, V:F2, bias?:F, starts?:int64 -> Y:F",
              .attributes = "scale?:float, softcap:float=0, undefined_rows:int=0, window:int=-1, "
                            "cuts_bias?:int, fill?:float, view0?:ints, view1?:ints, view2?:ints, "
                            "view9?:ints",
              .shape = attentionShape,
              .expand = [](Expansion& call) {
                return spellOutAttention(call.inputs(), call.attributes, call.dtype());
              }});
  return operands[0].builder().add(kOp, operands, attributes)[0];
}

Values spellOutAttention(const Values& given, const Attributes& attributes, DType precision) {
  Values operands = given;
  operands.resize(kQueryStarts + 1);
  const Value query = operands[kQueries];
  const Value scaled =
      attributes.has("scale") ? query * attributes.real("scale") : query * defaultScale(query);
  const Value scores = groupedMatmul(scaled, transpose(operands[kKeys], {0, 1, 3, 2}));
  const double cap = attributes.real("softcap");
  const Value capped = cap > 0 ? tanh(scores / cap) * cap : scores;
  Value bias = operands[kScoreBias];
  if (attributes.has("cuts_bias")) bias = slice(bias, 3, 0, dimOf(operands[kKeys], 2));
  if (const Value starts = operands[kQueryStarts]) {
    bias = causalBias(bias ? bias : query.builder().scalar(query.dtype(), 0), starts,
                      dimOf(query, 2), dimOf(operands[kKeys], 2), attributes.integer("window"));
  }
  Value biased = bias ? capped + bias : capped;
  if (attributes.has("fill")) biased = where(greater(bias, attributes.real("fill")), biased, bias);
  Value weights = cast(emit("Softmax", {cast(biased, precision)}), query.dtype());

  const auto undefined = static_cast<UndefinedRows>(attributes.integer("undefined_rows"));
  if (undefined == UndefinedRows::ZeroWeights)
    weights = where(emit("IsNaN", {weights}), 0, weights);
  Value output = groupedMatmul(weights, operands[kValues]);
  if (undefined == UndefinedRows::ZeroIfAllHidden && bias) {
    output = where(equal(reduce("ReduceMax", bias, {-1}, true), kHidden), 0, output);
  }
  return {output, scores, capped, biased, weights};
}

AttentionLayout::Form::Form(const Attributes& attributes)
    : views{HeadView::of(attributes, kQueries), HeadView::of(attributes, kKeys),
            HeadView::of(attributes, kValues), HeadView::of(attributes, HeadView::kResult)},
      cutsBias(attributes.has("cuts_bias")) {}

AttentionLayout::AttentionLayout(const Form& form, const Shape& q, const Shape& k, const Shape& v,
                                 const Shape* biasShape, const Shape* starts,
                                 const Shape& resultShape)
    : queries(form.views[kQueries].locate(q)),
      keys(form.views[kKeys].locate(k)),
      values(form.views[kValues].locate(v)),
      bias(biasShape != nullptr ? HeadView().locate(*biasShape) : StridedHeads()),
      result(form.views.back().locate(resultShape)) {
  if (form.cutsBias) bias.size = std::min(bias.size, keys.length);
  for (const size_t batch : {queries.batch, keys.batch, values.batch, bias.batch,
                             starts != nullptr ? elementCount(*starts) : 1}) {
    expectStretches(batch, result.batch, "the batch sizes");
  }
  expectSame(queries.size, keys.size, "the head sizes of queries and keys");
  expectSame(keys.heads, values.heads, "the numbers of key and value heads");
  expectSame(keys.heads == 0 ? 0 : queries.heads / keys.heads * keys.heads, queries.heads,
             "the query heads in whole groups and all query heads");
  expectSame(keys.length == 1 ? bias.size : keys.length, values.length,
             "the numbers of keys and values");
  expectStretches(bias.heads, result.heads, "the heads of the mask and of the queries");
  expectStretches(bias.size, values.length, "the columns of the mask and the number of keys");
  for (const size_t length : {queries.length, bias.length}) {
    expectStretches(length, result.length, "the rows of the mask and the number of queries");
  }
}

Dims appendedShape(ShapeCall& call, size_t past) {
  const Dim length = seenShape(call, past)[2];
  Dims shape = seenShape(call, past + kFresh);
  if (call.has(kTotalLength)) {
    const std::optional<Dims>& total = call.contents(kTotalLength);
    shape[2] = total ? maximum(length, total->front()) : ShapeCall::dataDependent();
  } else {
    shape[2] = length + shape[2];
  }
  return HeadView::of(call.attributes, past).storing(shape);
}

Value appendToCache(const Values& operands, const Attributes& attributes) {
  static const OpRef kOp =
      makeOp({.name = std::string(kAppendToCache),
              .signature = "past:F, fresh:F2, starts?:int64, total?:int64 -> present:F",
              .attributes = "view0?:ints, view1?:ints",
              .shape =
                  [](ShapeCall& call) {
                    expectCacheDtype(call, kPast, kFresh);
                    call.setShape(appendedShape(call, kPast));
                  },
              .expand = expandAppend});
  return operands[0].builder().add(kOp, operands, attributes)[0];
}

Value tokenStarts(Value last, Value count, Value total) {
  static const OpRef kOp = makeOp(
      {.name = std::string(kTokenStarts),
       .signature = "last:int64, count:int64, total:int64 -> starts:int64",
       .shape = [](ShapeCall& call) { call.setShape(call.shape()); },
       .expand = [](Expansion& call) -> Values { return {maximum(call[0] + 1 - call[1], 0)}; }});
  return last.builder().add(kOp, {last, count, total}, {})[0];
}

}  // namespace heddle::ops
