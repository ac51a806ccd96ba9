// Rotary position embedding.
#include "graph/expressions.h"
#include "ops/families.h"
#include "ops/nn/attention.h"

namespace heddle::ops {
namespace {

void rotaryShape(ShapeCall& call) {
  call.expectRank(0, 3, 4);
  const bool packed = call.rank() == 3;
  Dim size = call.dim(0, -1);
  if (packed) {
    const int64_t heads = call.count("num_heads");
    size = floorDiv(size, heads);
    call.expectEqual(size * heads, call.dim(0, 2), "the size of whole heads and the hidden size");
  }
  const int64_t asked = call.attributes.integer("rotary_embedding_dim");
  const Dim rotatedSize = asked == 0 ? size : Dim(asked);
  call.expectAtLeast(size, rotatedSize, "the head size");

  const Dims tokens = {call.dim(0, 0), call.dim(0, packed ? 1 : 2)};
  if (call.has(3)) call.expectRank(3, 2);
  for (const size_t table : {1, 2}) {
    call.expectRank(table, call.has(3) ? 2 : 3);
    call.expectEqual(call.dim(table, -1) * 2, rotatedSize,
                     "twice the width of a cache and the rotated size");
    const size_t rows = call.has(3) ? 3 : table;
    call.expectBroadcastsTo({call.dim(rows, 0), call.dim(rows, 1)}, tokens);
  }
  call.setShape(call.shape());
}

Values rotaryEmbedding(Expansion& call) {
  const bool packed = call.rank() == 3;
  const Value x = packed ? unpackHeads(call, call[0], call.count("num_heads")) : call[0];
  const int64_t asked = call.attributes.integer("rotary_embedding_dim");
  const Dim rotatedSize = asked == 0 ? x.dim(3) : Dim(asked);
  const Value size = asked == 0 ? dimOf(x, 3) : call.builder.ints({asked});
  const Value half = size / 2;

  const auto table = [&](size_t input) {
    const Value rows = call[3] ? gather(call[input], call[3], 0) : call[input];
    return unsqueeze(reshape(rows, {shapeOf(rows, 0, 2), half}), {packed ? 2 : 1});
  };
  const Value cosine = table(1);
  const Value sine = table(2);

  const bool interleaved = call.attributes.flag("interleaved");
  const Value real = interleaved ? slice(x, 3, 0, size, 2) : slice(x, 3, 0, half);
  const Value imaginary = interleaved ? slice(x, 3, 1, size, 2) : slice(x, 3, half, size);
  Values parts = {real * cosine - imaginary * sine, real * sine + imaginary * cosine};
  if (interleaved) {
    const Value pairs = concat({unsqueeze(parts[0], {4}), unsqueeze(parts[1], {4})}, 4);
    parts = {reshape(pairs, {shapeOf(x, 0, 3), size})};
  }
  if (rotatedSize != x.dim(3)) parts.push_back(slice(x, 3, size, dimOf(x, 3)));
  return {reshape(parts.size() == 1 ? parts[0] : concat(parts, 3), {shapeOf(call[0])})};
}

}  // namespace

void addRotaryOps(OpRegistry& registry) {
  registry.add({.name = "RotaryEmbedding",
                .since = 23,
                .signature = "X:F, cos_cache:F, sin_cache:F, position_ids?:int64 -> Y:F",
                .attributes = "interleaved:int=0, num_heads?:int, rotary_embedding_dim:int=0",
                .shape = rotaryShape,
                .expand = rotaryEmbedding});
}

}  // namespace heddle::ops
