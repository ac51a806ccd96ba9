// Fused attention and rotary embedding.
#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/nn/fused_attention.h"
#include "webgpu/families.h"
#include "webgpu/lower/lowered_ops.h"
#include "webgpu/planners/heads.h"
#include "webgpu/planners/tiles.h"

namespace heddle::webgpu {
namespace {

using ops::StridedHeads;

/// A thread's sums for a longer value would not fit its registers.
constexpr int64_t kMaxHeadSize = 256;

/// attention_rows.wgsl takes this many rows and keys at a time. It serves up to kMostFewRows, and
/// a single token however many heads share its keys.
constexpr int64_t kRowsAtOnce = 4;
constexpr int64_t kKeysAtOnce = 32;
constexpr int64_t kMostFewRows = 16;

/// The keys are split until there are this many workgroups for each core, and this many in all.
constexpr int64_t kRowGroupsPerCore = 8;
constexpr int64_t kTileGroupsPerCore = 4;
constexpr int64_t kLeastRowGroups = 32;
constexpr int64_t kMostKeyParts = 64;

class AttentionPlanner {
 public:
  explicit AttentionPlanner(Launch& launch)
      : launch_(launch),
        layout_(ops::AttentionLayout::Form(launch.attributes), *shapeOf(ops::kQueries),
                *shapeOf(ops::kKeys), *shapeOf(ops::kValues), shapeOf(ops::kScoreBias),
                shapeOf(ops::kQueryStarts), launch.out().shape()),
        sharing_(wide(layout_.result.heads / layout_.keys.heads)),
        quads_(ceilDiv(wide(layout_.values.size), 4)) {}

  void plan() {
    const auto& [queries, keys, values, bias, result] = layout_;
    if (wide(std::max(keys.size, values.size)) > kMaxHeadSize) throw Declined();
    const Variants& variants = launch_.variants;
    const Tile& tile = variants.attentionTile;
    const int64_t rows = sharing_ * wide(result.length);
    const Form form = rows > kMostFewRows && result.length > 1 ? Form::Tiles : Form::Rows;
    const int64_t groups = wide(result.batch * keys.heads) *
                           ceilDiv(rows, form == Form::Tiles ? tile.rows() : kRowsAtOnce);
    // A tile's part has to repay the writing of its sums.
    const int64_t parts =
        form == Form::Tiles
            ? partsFor(groups, kTileGroupsPerCore * variants.cores, 4 * tile.columns())
            : partsFor(groups, std::max(kRowGroupsPerCore * variants.cores, kLeastRowGroups),
                       kKeysAtOnce);

    const Slot target = parts > 1 ? launch_.temporary({parts, partStride()}) : launch_.result();
    addAttention(form, parts, target)
        .workgroups(groups * parts)
        .multiplyAdds(static_cast<double>(resultRows()) * static_cast<double>(values.length) *
                      static_cast<double>(keys.size + values.size));
    if (parts > 1) addJoin(target).lanes(resultRows() * quads_, parts, false, 1);

    const bool mayDecode = shapeOf(ops::kQueryStarts) != nullptr ||
                           ops::HeadView::of(launch_.attributes, ops::kKeys).isLengthMajor();
    if (launch_.foresees && mayDecode) {
      const Slot unused = launch_.temporary({0});
      addAttention(Form::Rows, 2, unused);
      addJoin(unused);
    }
  }

 private:
  const Shape* shapeOf(size_t input) const {
    return launch_.operands.has(input) ? &launch_.in(input).shape() : nullptr;
  }

  int64_t resultRows() const {
    return wide(layout_.result.batch * layout_.result.heads * layout_.result.length);
  }

  /// A part has the sums of each row, and a quad of statistics after them.
  Shape partShape() const {
    const StridedHeads& result = layout_.result;
    return {wide(result.batch), wide(result.heads), wide(result.length), 4 * (quads_ + 1)};
  }
  int64_t partStride() const { return resultRows() * 4 * (quads_ + 1); }

  int64_t partsFor(int64_t groups, int64_t wantedGroups, int64_t leastKeys) const {
    const int64_t window = launch_.attributes.integer("window");
    int64_t keys = wide(layout_.values.length);
    if (window >= 0) keys = std::min(keys, window + wide(layout_.result.length));
    const int64_t parts =
        std::min({ceilDiv(wantedGroups, groups), ceilDiv(keys, leastKeys), kMostKeyParts});
    return parts > 1 && launch_.fitsWords(parts * partStride()) ? parts : 1;
  }

  Dispatch& addAttention(Form form, int64_t parts, Slot target) {
    const auto& [queries, keys, values, bias, result] = layout_;
    const Attributes& attributes = launch_.attributes;
    Dispatch& dispatch = launch_.dispatch(
        form == Form::Tiles ? "attention_tiles" : "attention_rows", {0, 1, 2, 3, 4}, {target});
    if (form == Form::Tiles) {
      const Tile& tile = launch_.variants.attentionTile;
      defineTile(dispatch, tile);
      dispatch.define("VALUE_ROUNDS", ceilDiv(wide(values.size), tile.columns()));
    } else {
      dispatch.define("BLOCK", kKeysAtOnce)
          .define("VALUE_QUADS", wide(std::bit_ceil(static_cast<size_t>(quads_))));
    }
    const StridedHeads stored = parts > 1 ? ops::HeadView().locate(partShape()) : result;
    for (const StridedHeads& rows : {queries, keys, values, bias, stored})
      describeHeads(dispatch, rows);
    const bool startsDiffer =
        shapeOf(ops::kQueryStarts) != nullptr && launch_.in(ops::kQueryStarts).size() > 1;
    const double scale = attributes.has("scale") ? attributes.real("scale")
                                                 : 1 / std::sqrt(static_cast<double>(keys.size));
    return dispatch.define("UNDEFINED_ROWS", attributes.integer("undefined_rows"))
        .flag("CAPS", attributes.real("softcap") > 0)
        .flag("FILLS", attributes.has("fill"))
        .readsQuads(ops::kQueries, holdsQuads(queries))
        .readsQuads(ops::kKeys, holdsQuads(keys))
        .readsQuads(ops::kValues, holdsQuads(values))
        .writesQuads(0, holdsQuads(stored))
        .parameters({wide(keys.heads), sharing_, wide(result.length), wide(values.length),
                     wide(keys.size), wide(values.size), bias.size == 1 ? 0 : 1,
                     startsDiffer ? 1 : 0, std::min<int64_t>(attributes.integer("window"), 1 << 29),
                     parts, parts > 1 ? partStride() : 0})
        .parameter({scale})
        .parameter({attributes.real("softcap")})
        .parameter({attributes.has("fill") ? attributes.real("fill") : 0});
  }

  Dispatch& addJoin(Slot parts) {
    const StridedHeads& result = layout_.result;
    Dispatch& dispatch = launch_.dispatch("attention_join", {parts}, {launch_.result()});
    describeHeads(dispatch, result);
    return dispatch.define("UNDEFINED_ROWS", launch_.attributes.integer("undefined_rows"))
        .readsQuads(0, true)
        .writesQuads(0, holdsQuads(result))
        .parameters({wide(result.heads), wide(result.length), wide(layout_.values.length),
                     wide(result.size), partStride()});
  }

  Launch& launch_;
  ops::AttentionLayout layout_;
  /// The query heads that share a head of keys.
  int64_t sharing_;
  /// Of a value.
  int64_t quads_;
};

void planAttention(Launch& launch) { AttentionPlanner(launch).plan(); }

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

void planRotary(Launch& launch) {
  const Shape& x = launch.out().shape();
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
      .parameters({size, launch.in(1).dim(-1), launch.in(1).dim(0), launch.in(2).dim(0), x.back(),
                   launch.in().dim(-1), launch.attributes.integerOr("first", 0)})
      .view(tokens(1))
      .view(tokens(2))
      .checksIndices()
      .elements(sizeBetween(launch.out(), 0));
}

}  // namespace

std::span<const Shaded> attentionShaders() {
  static constexpr Shaded kTable[] = {
      {.operators = ops::kFusedAttention, .plan = planAttention, .accepts = hasSmallHeads},
      {.operators = kRotateColumns, .plan = planRotary},
      {.operators = "RotaryEmbedding", .plan = planRotary},
  };
  return kTable;
}

}  // namespace heddle::webgpu
