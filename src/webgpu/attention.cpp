// Fused attention, its key/value cache, and rotary embedding.
#include <algorithm>
#include <cmath>

#include "ops/fused_attention.h"
#include "webgpu/families.h"

namespace heddle::webgpu {
namespace {

using ops::StridedHeads;

/// As in shaders/attention.wgsl. The queries of a workgroup must fit its memory.
constexpr int64_t kQueriesAtOnce = 8;
constexpr int64_t kThreads = 64;
constexpr int64_t kMaxHeadSize = 256;

int64_t wide(size_t value) { return static_cast<int64_t>(value); }

/// Adds a vec4u for `rowAt`, of shaders/library/heads.wgsl.
void describe(Dispatch& dispatch, const StridedHeads& rows) {
  dispatch.parameters(
      {wide(rows.batchStride), wide(rows.headStride), wide(rows.rowStride), wide(rows.offset)});
}

void planAttention(Launch& launch) {
  const Attributes& attributes = launch.attributes;
  const auto shapeOf = [&](size_t input) {
    return launch.operands.has(input) ? &launch.in(input).shape() : nullptr;
  };
  const auto [queries, keys, values, bias, result] =
      ops::AttentionLayout(ops::AttentionLayout::viewsOf(attributes), *shapeOf(ops::kQueries),
                           *shapeOf(ops::kKeys), *shapeOf(ops::kValues), shapeOf(ops::kScoreBias),
                           shapeOf(ops::kQueryStarts), launch.out().shape());
  if (std::max(keys.size, values.size) > kMaxHeadSize) throw Declined();
  const int64_t group = wide(result.heads / keys.heads);
  const int64_t tiles = ceilDiv(group * wide(result.length), kQueriesAtOnce);
  const bool startsDiffer = shapeOf(ops::kQueryStarts) != nullptr && launch.in(4).size() > 1;
  const double scale = attributes.has("scale") ? attributes.real("scale")
                                               : 1 / std::sqrt(static_cast<double>(keys.size));

  Dispatch& dispatch = launch.dispatch("attention", {0, 1, 2, 3, 4}, {launch.result()});
  for (const StridedHeads& rows : {queries, keys, values, bias, result}) describe(dispatch, rows);
  dispatch
      .define("KEY_ROOM", text(std::max<int64_t>(ceilDiv(wide(keys.size), kThreads), 1) * kThreads))
      .define("VALUE_ROUNDS", text(ceilDiv(wide(values.size), kThreads)))
      .define("UNDEFINED_ROWS", text(attributes.integer("undefined_rows")))
      .parameters({wide(keys.heads), group, wide(result.length), wide(values.length),
                   wide(keys.size), wide(values.size), bias.size == 1 ? 0 : 1, startsDiffer ? 1 : 0,
                   std::min<int64_t>(attributes.integer("window"), 1 << 29)})
      .parameter({scale})
      .parameter({attributes.real("softcap")})
      .workgroups(wide(result.batch * keys.heads) * tiles);
}

bool hasSmallHeads(const Graph& graph, const Node& node) {
  for (size_t input = 0; input <= ops::kScoreBias; ++input) {
    if (node.input(input) == kNoValue) continue;
    const ValueType& type = graph.value(node.input(input)).type;
    if (computedDtype(graph, node, node.input(input)) != DType::Float32) return false;
    if (input < ops::kScoreBias && type.shape.value().back().lowerBound() > kMaxHeadSize)
      return false;
  }
  return true;
}

/// Whether a longer cache starts with the shorter one; see api/cache_layout.h.
bool isLengthMajor(const Attributes& attributes) {
  return ops::HeadView::of(attributes, ops::kPast).axes[2] == 0;
}

void planAppend(Launch& launch) {
  const auto pastView = ops::HeadView::of(launch.attributes, ops::kPast);
  const StridedHeads past = pastView.locate(launch.in(ops::kPast).shape());
  const StridedHeads present = pastView.locate(launch.out().shape());
  const StridedHeads fresh =
      ops::HeadView::of(launch.attributes, ops::kFresh).locate(launch.in(ops::kFresh).shape());
  const bool isPlaced = launch.operands.has(ops::kFreshStarts);
  // The CPU's kernel says what is wrong.
  if (past.batch != fresh.batch || past.heads != fresh.heads || past.size != fresh.size ||
      fresh.length > present.length || (isPlaced && launch.in(2).size() != past.batch)) {
    throw Declined();
  }
  Slot pastSlot = ops::kPast;
  Slot starts = ops::kFreshStarts;
  size_t first = 0;
  if (isLengthMajor(launch.attributes)) {
    const auto followsPast = [&](int64_t start) { return start == wide(past.length); };
    if (!isPlaced || std::ranges::all_of(launch.in(starts).toInts(), followsPast)) {
      planCopy(launch).unlessExtended();
      pastSlot = starts = Launch::kAbsent;
      first = past.length;
      if (first + fresh.length > present.length) throw Declined();
    } else {
      starts = launch.table(launch.in(starts));
    }
  }
  Dispatch& dispatch =
      launch.dispatch("append", {pastSlot, ops::kFresh, starts}, {launch.result()});
  for (const StridedHeads& rows : {past, fresh, present}) describe(dispatch, rows);
  dispatch
      .parameters({wide(past.heads), wide(past.size), wide(past.length), wide(fresh.length),
                   wide(present.length), wide(first)})
      .checksIndices()
      .elements(wide(past.batch * past.heads * (present.length - first) * past.size));
}

bool hasKnownLength(const Graph& graph, const Node& node) {
  const ValueId total = node.input(ops::kTotalLength);
  return isFloat32(graph, node) && (total == kNoValue || graph.value(total).contents);
}

bool mayGrowInPlace(const Graph& graph, const Node& node) {
  return hasKnownLength(graph, node) && isLengthMajor(node.attributes);
}

void planRotary(Launch& launch) {
  const Shape& x = launch.in().shape();
  const bool isPacked = x.size() == 3;
  const int64_t heads = isPacked ? launch.attributes.integer("num_heads") : x[1];
  const int64_t size = isPacked ? x[2] / heads : x[3];
  // For each head's row, its token among the positions or the rows of a table.
  const auto tokens = [&](size_t input) {
    const Shape& given = launch.in(launch.operands.has(3) ? 3 : input).shape();
    return isPacked ? ops::broadcastView({given[0], given[1], 1}, {x[0], x[1], heads})
                    : ops::broadcastView({given[0], 1, given[1]}, {x[0], heads, x[2]});
  };
  launch.dispatch("rotary", {0, 1, 2, 3}, {launch.result()})
      .flag("INTERLEAVED", launch.attributes.flag("interleaved"))
      .parameters({size, launch.in(1).dim(-1), launch.in(1).dim(0), launch.in(2).dim(0)})
      .view(tokens(1))
      .view(tokens(2))
      .checksIndices()
      .elements(sizeBetween(launch.out(), 0));
}

}  // namespace

std::span<const Shaded> attentionShaders() {
  static constexpr Shaded kTable[] = {{ops::kFusedAttention, planAttention, 0, hasSmallHeads},
                                      {ops::kAppendToCache, planAppend, 0b1100, mayGrowInPlace},
                                      {ops::kAppendToCache, planAppend, 0b1000, hasKnownLength},
                                      {"RotaryEmbedding", planRotary}};
  return kTable;
}

}  // namespace heddle::webgpu
